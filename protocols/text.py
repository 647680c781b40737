"""Text files as editors and spreadsheets save them."""

from pathlib import Path

from charset_normalizer import from_bytes


def read_text(path: Path) -> str:
    """The file's text; empty if it is not text."""
    return str(from_bytes(path.read_bytes(), threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
