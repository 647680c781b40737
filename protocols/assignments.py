"""Model parameters as they are typed on a command line."""

from collections.abc import Iterable

from protocols.errors import UserError


def parse_assignments(texts: Iterable[str]) -> dict[str, float]:
    """`gain=900,sigma=0.2`, in one option or several, as a dictionary."""
    values = {}
    for assignment in (part for text in texts for part in text.split(",") if part.strip()):
        name, _, value = assignment.partition("=")
        try:
            values[name.strip().lower()] = float(value)
        except ValueError:
            raise UserError(f"Expected NAME=NUMBER, such as sigma=0.2, but found '{assignment}'.") from None
    return values
