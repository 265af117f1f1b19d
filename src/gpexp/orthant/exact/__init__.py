"""Boxes that need no sampling: up to three variables, or any number of rank two."""
