"""Probabilities of Gaussian boxes and orthants (Atiya 2011)."""
