"""The classifier's methods, where the exact posterior is known."""
