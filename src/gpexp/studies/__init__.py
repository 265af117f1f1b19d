"""The kinds of study, a folder each."""
