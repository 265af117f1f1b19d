"""The config's schema: a section for each kind of study, from its definition, and those beside them."""

from gpexp.pipeline.config.dask_settings import DASK
from gpexp.pipeline.config.style import STYLE
from gpexp.pipeline.custom.section import CUSTOM, Entries, widened
from gpexp.studies.common.keys import Schema, mapping, named, text
from gpexp.studies.experiment import SECTIONS

_STUDY_NAME = text(
    "up to 60 letters, digits, spaces and the signs _ . + -, starting with a letter or digit",
    r"\w([\w .+-]{0,58}[\w+-])?",
)
_RULES = "all|gather|summary|published_figure|published_table|train_series|claims|reported|.*_cell|gpexp_.*"
_TARGET = text("a name of letters, digits and underscores that no rule has", "[A-Za-z][A-Za-z0-9_]*") | {
    "not": {"pattern": f"^({_RULES})$"},
}


def _section(keys: Schema) -> Schema:
    study = keys | {"properties": keys["properties"] | {"target": _TARGET}}
    return named("a mapping from study names to their settings", _STUDY_NAME, study)


def schema_with(entries: Entries) -> Schema:
    """For a config that has these names of its own."""
    sections = {name: _section(widened(name, entries)) for name in SECTIONS}
    return mapping(
        sections | {"custom": CUSTOM, "dask": DASK, "style": STYLE},
        description="a mapping from kinds of study, such as learning_curves, to studies",
    )


SCHEMA = schema_with({})
