"""A YAML file → mappings, lists, text and nulls. The schema says later which text is a number."""

from pathlib import Path
from typing import Any

import yaml

_NULLS = ("", "~", "null", "Null", "NULL")


class Quoted(str):
    """Text that stays text where any value may stand, whatever it looks like."""


class _Loader(yaml.BaseLoader):
    """Keys are always text, and none may be given twice."""

    def construct_scalar(self, node: Any) -> Any:
        is_null = node.tag == "tag:yaml.org,2002:null" or (node.style is None and node.value in _NULLS)
        return None if is_null else Quoted(node.value) if node.style else node.value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, value in node.value:
            line = f"line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise ValueError(f"{line}: a key must be a name, not a list or a mapping")
            if key.value in mapping:
                raise ValueError(f"{line}: {key.value!r} is given twice")
            mapping[key.value] = given = self.construct_object(value, deep=True)
            if key.value == "<<":
                for defaults in given if isinstance(given, list) else [given]:
                    if not isinstance(defaults, dict):
                        raise ValueError(f"{line}: << takes a mapping, such as *name, or a list of them")
                    inherited = defaults | inherited
        mapping.pop("<<", None)
        return inherited | mapping


def read(file: Path) -> Any:
    try:
        return yaml.load(file.read_bytes(), _Loader)
    except OSError as error:
        raise ValueError(error.strerror) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise ValueError(f"line {line} is not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("this is not UTF-8 text; save it as UTF-8") from None
