"""The forms that a covariance may take, and what they share."""
