"""The one style that all plots share."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit._errors import BadInputError
from evalkit._result import Result
from evalkit._views.blocks import Plot, describe
from evalkit._workspace import Location
from evalkit.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colour-blind-safe palette. Series differ by marker too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
THRESHOLD: dict[str, Any] = {"color": "#333333", "linestyle": "--", "linewidth": 1.1, "zorder": 1}

_STYLE: Any = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "text.parse_math": False,  # "$5 and $10" is a name, not a formula
    "svg.hashsalt": "evalkit",
}


def series(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def draw_interval(axes: "Axes", estimate: Estimate, y: float, index: int, *, filled: bool) -> None:
    """A level line with a marker at the value, in the style of a series. Nothing, if it is undefined."""
    if estimate.value is not None and estimate.low is not None and estimate.high is not None:
        style = series(index)
        axes.plot([estimate.low, estimate.high], [y, y], color=style["color"], linewidth=1.5)
        axes.plot(estimate.value, y, markersize=6, markerfacecolor=None if filled else "white", **style)


def picture(plot: Plot, file_type: str = "svg") -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=plot.size, layout="constrained", dpi=150)
        plot.draw(figure.add_subplot())
        data = io.BytesIO()
        figure.savefig(data, format=file_type)
    return data.getvalue()


def save_plot(result: Result, file: Location) -> None:
    if (file_type := Path(file).suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise BadInputError(f"{file}: a plot is saved as .png, .svg or .pdf.")
    if not Path(file).parent.is_dir():
        raise BadInputError(f"{file} cannot be written, as its folder does not exist. Name another.")
    plot = next(block for block in describe(result) if isinstance(block, Plot))
    Path(file).write_bytes(picture(plot, file_type))
