"""What a user's classifier must be."""

from collections.abc import Callable
from typing import Any

from gpexp.studies.roles import Tried


def classifier_of(function: Callable[[], Any], seed: int) -> Any:
    """A new one, in which each `random_state` that the user has left open is the cell's seed."""
    model = function()
    if isinstance(model, type) or not hasattr(model, "fit"):
        found = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise ValueError(f"it must return a scikit-learn estimator, not {found}")
    if not (hasattr(model, "predict_proba") and hasattr(model, "predict")):
        raise ValueError(
            f"its {type(model).__name__} needs predict and predict_proba, which the scores use; "
            "sklearn.calibration.CalibratedClassifierCV adds probabilities to a classifier"
        )
    if not hasattr(model, "get_params"):
        return model
    from sklearn.base import clone  # the function may return the same object each time

    keys = [
        key for key, value in model.get_params().items() if key.endswith("random_state") and value is None
    ]
    return clone(model).set_params(**dict.fromkeys(keys, seed % 2**32))


def try_classifier(function: Callable[[], Any]) -> Tried:
    classifier_of(function, 0)
    return Tried({})
