"""The exact errors of one design."""
