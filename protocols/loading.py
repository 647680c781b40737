"""Finding a protocol by name or path, and reading it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from protocols.balls import BallProtocol
from protocols.base import Protocol
from protocols.document import Document, read_document
from protocols.errors import UserError, suggest
from protocols.layout import SessionPaths
from protocols.looming import LoomingProtocol
from protocols.settings import Location, fold_case

BUNDLED = Path(__file__).parent

# Each task's schema, and the bundled file that gives its defaults.
TASKS: dict[str, tuple[type[Protocol[Any]], str]] = {
    "looming": (LoomingProtocol, "looming.yaml"),
    "balls": (BallProtocol, "one-ball.yaml"),
}


@dataclass(frozen=True)
class ProtocolFile:
    """A valid protocol, with the file that it came from."""

    protocol: Protocol[Any]
    document: Document
    kept_files: Mapping[str, Path] = field(default_factory=dict)  # a log's own copies, by the setting's name

    def asset(self, location: Location, name: str) -> Path:
        """A file that the protocol names: beside the protocol, or else bundled."""
        for path in (self.kept_files.get(str(location[-1])), self.document.path.parent / name, BUNDLED / name):
            if path and path.is_file():
                return path
        raise self.document.error(location, f"there is no file '{name}'. Give its path from the protocol's folder.")


def load_protocol(name: str | Path) -> ProtocolFile:
    """Read a protocol. Settings that it leaves out take the values of its task's bundled protocol."""
    document = read_document(_find(Path(name)))
    return ProtocolFile(_validated(document), document)


def stored_protocol(paths: SessionPaths, sidecar: Mapping[str, Any]) -> ProtocolFile:
    """The protocol that a session ran, whatever has become of its files since."""
    if not isinstance(sidecar.get("Protocol"), dict):
        raise UserError(f"{paths.sidecar} is missing or holds no protocol. Restore it from a backup.")
    document = Document(paths.sidecar, sidecar["Protocol"], {(): 1})
    kept = {name: paths.source(Path(ending).name) for name, ending in sidecar.get("KeptFiles", {}).items()}
    return ProtocolFile(_validated(document), document, kept)


def bundled_names() -> list[str]:
    return [file.name for file in sorted(BUNDLED.glob("*.yaml"))]


def _validated(document: Document) -> Protocol[Any]:
    task = fold_case(document.data.get("task"))
    if not isinstance(task, str):
        raise document.error(
            ("task",), f"say which task this is, on a line 'task: ...'. Choose from: {', '.join(TASKS)}."
        )
    if task not in TASKS:
        raise document.error(("task",), f"'{task}' is not a task. {suggest(task, TASKS)}")
    schema, defaults = TASKS[task]
    return document.validate(schema, read_document(BUNDLED / defaults).data)


def _find(path: Path) -> Path:
    if path.is_file():
        return path
    bundled = bundled_names()
    name = str(path).lower().removesuffix(".yaml") + ".yaml"
    if name not in bundled:
        raise UserError(f"There is no file or bundled protocol called '{path}'. {suggest(path.name, bundled)}")
    return BUNDLED / name
