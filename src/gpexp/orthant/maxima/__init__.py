"""The law of the largest of many statistics, at every limit at once, and the table of tests built on it."""
