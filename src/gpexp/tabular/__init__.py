"""A classifier for a user's table: its preparation, its cross-validation and its file."""
