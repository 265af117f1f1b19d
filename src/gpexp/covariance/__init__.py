"""The forms that a covariance may take. Each states its structure, and chooses no method."""
