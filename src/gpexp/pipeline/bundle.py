"""Where the workflow is: inside the package in a wheel, at the top of the tree in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]

SNAKEFILE = _ROOT / "Snakefile"
PROFILES = _ROOT / "workflow" / "profiles"
DEFAULT_CONFIG = _ROOT / "config" / "config.yaml"
EXAMPLE = _ROOT / "config" / "example"  # a project with code and data of its own
