"""Boxes that need no sampling: up to three variables, any number of rank two, and Markov chains."""
