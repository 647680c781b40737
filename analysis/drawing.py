"""The look of every figure."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import matplotlib.figure

Figure: TypeAlias = "matplotlib.figure.Figure"

# Okabe and Ito's palette, which people with any common colour vision deficiency can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8c8c8c"

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # an ID is text, whatever it holds
    "svg.fonttype": "none",
    "svg.hashsalt": "collision-lab",
}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def new_figure(rows: int, columns: int, row_height: float = 2.3, **options: Any) -> tuple[Figure, Any]:
    """A figure as wide as a journal's page, and its axes in reading order."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, rows * row_height + 0.2), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def save_figure(draw: Callable[[], Figure], stem: Path, stamp: str) -> None:
    import matplotlib

    with matplotlib.rc_context(_STYLE):
        figure = draw()
        if stamp:
            figure.suptitle(stamp, x=0.99, ha="right", color=COLOURS[1], fontsize=8, fontweight="bold")
        if engine := figure.get_layout_engine():  # once, where each savefig would lay it out and draw it twice
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
        figure.savefig(stem.with_suffix(".png"), dpi=200, pil_kwargs={"compress_level": 3})
