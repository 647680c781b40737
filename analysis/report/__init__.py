"""One HTML file with the findings, data quality, figures, tables and methods of a session or a study."""

from analysis.lazy import exports

__all__ = ["write_report"]
__getattr__ = exports(__name__, write_report="page")
