"""A GP seen through observations: its posterior, its evidence, and the search for a kernel."""
