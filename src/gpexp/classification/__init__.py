"""Where stored pickles look for the classifier's modules."""

import pkgutil
import sys
from importlib import import_module

for package in ("gpexp.estimators", "gpexp.latent"):
    for _, name, _ in pkgutil.iter_modules(import_module(package).__path__):
        module = import_module(f"{package}.{name}")
        sys.modules[f"{__name__}.{'estimator' if name == 'classifier' else name}"] = module
sys.modules["gpexp.kernel_algebra"] = import_module("gpexp.kernels.algebra")
