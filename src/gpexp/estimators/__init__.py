"""The classifiers, with scikit-learn's interface."""
