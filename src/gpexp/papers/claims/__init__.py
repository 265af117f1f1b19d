"""Each claim of the two sources, and its test."""
