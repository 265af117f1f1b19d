"""The methods that a user can name, for the papers and for comparisons: one to a module."""
