"""YAML files read with their line numbers, so that every mistake can be pointed at."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from protocols.errors import UserError, suggest
from protocols.settings import Location, SettingError
from protocols.text import read_text

MAX_BYTES = 50_000
MAX_DEPTH = 20
MAX_VALUES = 20_000  # counted after aliases are expanded

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Document:
    """The values of one file, with keys in lower case, and the line on which each stands."""

    path: Path
    data: dict[str, Any]
    lines: dict[Location, int]

    def describe(self, location: Location, message: str) -> str:
        """`file, line: key: message`. A setting that the file leaves out is placed at its nearest section."""
        written = next(location[:n] for n in range(len(location), -1, -1) if location[:n] in self.lines)
        name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
        return f"{self.path}, line {self.lines[written]}: {name + ': ' if name else ''}{message}"

    def error(self, location: Location, message: str) -> UserError:
        return UserError(self.describe(location, message))

    def validate(self, model: type[Model], defaults: dict[str, Any] | None = None) -> Model:
        """The file as `model`, on top of `defaults`; all its mistakes are reported together."""
        try:
            return model.model_validate(_merged(defaults or {}, self.data))
        except ValidationError as error:
            # A list whose items are all wrong is also said to be too short, which would mislead.
            found = error.errors()
            parents = {detail["loc"][:n] for detail in found for n in range(len(detail["loc"]))}
            details = [each for each in found if each["type"] != "too_short" or each["loc"] not in parents]
            raise UserError("\n".join(map(self._explain, details[:20]))) from None

    def _explain(self, detail: Any) -> str:
        location, found = detail["loc"], detail["input"]
        cause = detail.get("ctx", {}).get("error")
        if cause is not None:
            places = cause.locations if isinstance(cause, SettingError) else [()]
            return "\n".join(self.describe(location + place, str(cause)) for place in places)
        if detail["type"] == "missing":
            return self.describe(location, "this setting is missing. Add it.")
        if detail["type"] == "literal_error":
            choices = re.findall(r"'([^']*)'", detail["ctx"]["expected"])
            return self.describe(location, f"'{found}' is not known. {suggest(str(found), choices)}")
        expected = {"tuple_type": "Input should be a list", "model_type": "Input should be 'key: value' settings"}
        hint = " Write decimals with a point." if re.fullmatch(r"\d+,\d+", str(found)) else ""
        shown = "nothing" if found is None else f"{found!r:.60}"
        return self.describe(location, f"{expected.get(detail['type'], detail['msg'])}, found {shown}.{hint}")


def read_document(path: Path) -> Document:
    """Read YAML 1.2, in which `010` is ten, `no` is a word and `1e-3` is a number."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // 1000} kB, too large for a settings file. Check the path.")
    text = read_text(path)
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    reader = _Reader(path, yaml, text)
    try:
        root = yaml.compose(text)
        if not isinstance(root, MappingNode):
            raise UserError(f"{path}, line 1: expected lines of the form 'key: value'. Save the file as plain text.")
        return Document(path, reader.read(root, (), 1), reader.lines)
    except MarkedYAMLError as error:
        unclosed = "flow" in (error.context or "") or "quoted" in (error.context or "")
        mark = (unclosed and error.context_mark) or error.problem_mark or error.context_mark
        raise UserError(
            f"{path}, line {mark.line + 1 if mark else 1}: {error.problem}. Indent with spaces, not tabs; "
            "close every bracket and quote; and put text that holds a colon in quotes."
        ) from None
    except YAMLError as error:
        raise UserError(f"{path} is not YAML ({error}). Save it as plain text.") from None


class _Reader:
    """Turns YAML nodes into plain values and notes their lines."""

    def __init__(self, path: Path, yaml: YAML, text: str) -> None:
        self.lines: dict[Location, int] = {}
        self._path, self._yaml, self._text = path, yaml, text

    def read(self, node: Node, location: Location, line: int) -> Any:
        self.lines[location] = line
        if len(self.lines) > MAX_VALUES or len(location) > MAX_DEPTH:
            raise self._error(line, f"more than {MAX_VALUES} values or {MAX_DEPTH} levels. Use fewer aliases.")
        if getattr(node, "flow_style", False):
            self._refuse_decimal_commas(node)
        if isinstance(node, SequenceNode):
            return [self.read(item, (*location, i), item.start_mark.line + 1) for i, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, location)
        try:
            return self._yaml.constructor.construct_object(node)
        except (ValueError, LookupError) as error:
            raise self._error(line, f"cannot read '{node.value:.60}' ({error}). Put text in quotes.") from None

    def _mapping(self, node: MappingNode, location: Location) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = str(key_node.value).strip().lower(), key_node.start_mark.line + 1
            if key in values:
                raise self._error(line, f"'{key}' was set on line {self.lines[(*location, key)]} already. Remove one.")
            values[key] = self.read(value_node, (*location, key), line)
        return values

    def _refuse_decimal_commas(self, node: Node) -> None:
        # YAML would read [1,5, 2] as three numbers without complaint.
        written = self._text[node.start_mark.index : node.end_mark.index]
        innermost = re.sub(r"\[[^\[\]]*\]|\"[^\"]*\"", "", written[1:-1])
        if (number := re.search(r"(?<![\d.])\d+,\d+(?![\d.])", innermost)) and re.search(r"[,:] ", innermost):
            raise self._error(
                node.start_mark.line + 1,
                f"'{number[0]}' could be one number or two. Write decimals with a point, and a space after each comma.",
            )

    def _error(self, line: int, message: str) -> UserError:
        return UserError(f"{self._path}, line {line}: {message}")


def _merged(defaults: Any, chosen: Any) -> Any:
    if isinstance(defaults, dict) and isinstance(chosen, dict):
        return defaults | {key: _merged(defaults.get(key), value) for key, value in chosen.items()}
    return chosen
