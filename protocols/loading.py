"""Finding a protocol by name or path, and reading it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from protocols.balls import BallProtocol
from protocols.base import Protocol
from protocols.document import Document, read_document
from protocols.errors import UserError, suggest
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

    def asset(self, location: Location, name: str) -> Path:
        """A file that the protocol names: beside the protocol, or else bundled."""
        for folder in (self.document.path.parent, BUNDLED):
            if (folder / name).is_file():
                return folder / name
        raise self.document.error(location, f"there is no file '{name}'. Give its path from the protocol's folder.")


def load_protocol(name: str | Path) -> ProtocolFile:
    """Read a protocol. Settings that it leaves out take the values of its task's bundled protocol."""
    document = read_document(_find(Path(name)))
    task = fold_case(document.data.get("task"))
    if not isinstance(task, str):
        raise document.error(("task",), f"say which task this is, on a line such as 'task: {next(iter(TASKS))}'.")
    if task not in TASKS:
        raise document.error(("task",), f"'{task}' is not a task. {suggest(task, TASKS)}")
    schema, defaults = TASKS[task]
    return ProtocolFile(document.validate(schema, read_document(BUNDLED / defaults).data), document)


def _find(path: Path) -> Path:
    if path.is_file():
        return path
    bundled = {file.name: file for file in sorted(BUNDLED.glob("*.yaml"))}
    name = str(path).lower().removesuffix(".yaml") + ".yaml"
    if name not in bundled:
        raise UserError(f"There is no file or bundled protocol called '{path}'. {suggest(path.name, bundled)}")
    return bundled[name]
