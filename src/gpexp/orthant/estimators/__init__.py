"""The estimators of a box probability, one to a module."""
