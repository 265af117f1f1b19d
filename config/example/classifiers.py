"""A classifier takes nothing, and returns a scikit-learn estimator that has predict_proba."""

from sklearn.ensemble import RandomForestClassifier


def forest():
    return RandomForestClassifier(n_estimators=50, min_samples_leaf=3)
