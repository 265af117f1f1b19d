"""Cross-validated classifiers."""
