"""Gaussians that are given by a sparse precision matrix."""
