"""Studies → the files to make, what they depend on, and what they cost."""
