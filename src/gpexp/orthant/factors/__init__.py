"""Covariances of a few factors and independent noise: given the factors, the variables are independent."""
