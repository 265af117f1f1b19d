"""Markov chains: finding one in a covariance or a precision, and its probabilities by recursion."""
