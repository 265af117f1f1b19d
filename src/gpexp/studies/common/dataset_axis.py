"""The `dataset` axis: benchmark sets, and the tables that a study lists under `files`."""

from collections import Counter
from typing import Any

from gpexp.studies.common.keys import COLUMNS, TABLE_FILE, mapping, named, one_of, suggest, text
from gpexp.studies.common.names import names_in
from gpexp.studies.experiment import Values, deferred

DATASET = text("a name of up to 40 letters, digits and underscores", "[A-Za-z0-9_]{1,40}")
FILES = named(
    "a mapping from names of data sets to their path and target",
    DATASET,
    mapping(
        TABLE_FILE
        | {
            "target": text("the name of the column of labels"),
            "categorical": COLUMNS,
            "case": one_of(("keep", "ignore")),
            "missing": one_of(("impute", "drop")),
        },
        required=("path", "target"),
        description="a mapping with a path and a target",
    ),
)

_examples = deferred("gpexp.studies.common.user_files:examples")


def check_datasets(settings: dict[str, Any]) -> None:
    """Users' files are read now, so that their faults show at once and their contents name their cells."""
    files = settings.get("files", {})
    known = [*files, *names_in("gpexp.studies.common.datasets", "DATASETS")]
    for name in settings["dataset"]:
        if name not in known:
            raise ValueError(f"the dataset {name!r} is unknown; {suggest(name, known)}")
    for entry in files.values():
        counts, needed = Counter(_examples(entry)[1].tolist()), max(settings.get("folds", 1), 5)
        if len(counts) < 2 or min(counts.values()) < needed:
            raise ValueError(f"{entry['path']} needs two or more classes, each of {needed} rows or more")


def loading(settings: Values) -> dict[str, str]:
    return {"load": "common.user_files:table"} if "files" in settings else {}


def with_own_file(cell: Values) -> dict[str, Any]:
    """In place of all the study's files."""
    values = dict(cell)
    if file := values.pop("files", {}).get(values["dataset"]):
        values["file"] = file
    return values
