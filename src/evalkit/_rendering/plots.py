"""The one style that all plots share."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from os.path import commonprefix
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit._rendering.blocks import Plot, describe, printable
from evalkit._rendering.result import Result
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location
from evalkit.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colour-blind-safe palette. Series differ by marker too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
THRESHOLD: dict[str, Any] = {"color": "#333333", "linestyle": "--", "linewidth": 1.1, "zorder": 1}
TITLE: dict[str, Any] = {"loc": "left", "fontsize": "medium", "fontweight": "bold"}


def series(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def draw_interval(axes: "Axes", estimate: Estimate, y: float, index: int, *, filled: bool) -> None:
    """A level line with a marker at the value, in the style of a series. Nothing, if it is undefined."""
    if estimate.value is not None and estimate.low is not None and estimate.high is not None:
        style = series(index)
        axes.plot([estimate.low, estimate.high], [y, y], color=style["color"], linewidth=1.5)
        axes.plot(estimate.value, y, markersize=6, markerfacecolor=None if filled else "white", **style)


def legend(axes: "Axes", columns: int = 3) -> None:
    """Above the plot, where it takes none of the width."""
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        borderaxespad=0.2,
        columnspacing=1.2,
        frameon=False,
    )


def labels(names: Sequence[str], most: int) -> list[str]:
    """Names cut to about `most` characters, each keeping the part in which it differs from the rest."""
    whole = [" ".join(printable(name).split()) for name in names]

    def cut(name: str) -> str:
        if len(name) <= most:
            return name
        starts = (commonprefix([name, other]) for other in whole if other != name)  # noqa: RUF071
        shared = max(map(len, starts), default=0)
        head = most // 3
        start = min(shared - head // 2, len(name) - (most - head))
        if shared < most - head // 2:
            return name[:most] + "…"
        end = start + most - head
        return f"{name[:head]}…{name[start:end]}{'…' * (end < len(name))}"

    short = [cut(name) for name in whole]
    return [
        f"{name} #{short[: i + 1].count(name)}" if short.count(name) > 1 else name
        for i, name in enumerate(short)
    ]


def title(*lines: str) -> str:
    """Wrapped and never cut, so that the titles of two plots differ whenever their subjects do."""
    return "\n".join(textwrap.fill(printable(line), 48) for line in lines)


def paint(plot: Plot, axes: "Axes") -> None:
    """Draw in the shared style, which is set on the axes so that they can be anyone's."""
    from matplotlib.text import Text

    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color("#888888")
    axes.set_axisbelow(True)
    axes.tick_params(grid_color="#e6e6e6")
    plot.draw(axes)
    if key := axes.get_legend():
        key.set_frame_on(False)
    for text in axes.findobj(Text):
        text.set_parse_math(False)  # "$5 and $10" is a name, not a formula


def saved(figure: "Figure", file_type: str = "svg") -> bytes:
    import matplotlib

    data = io.BytesIO()
    # Text stays text in an SVG, so that a browser finds a font for any script. With no date and fixed
    # ids, a report that is run again comes out the same.
    with (
        matplotlib.rc_context({"svg.hashsalt": "evalkit", "svg.fonttype": "none"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(
            data, format=file_type, dpi=200, metadata={"Date": None} if file_type == "svg" else None
        )
    return data.getvalue()


def picture(plot: Plot, file_type: str = "svg") -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=plot.size, layout="constrained")
    paint(plot, figure.add_subplot())
    return saved(figure, file_type)


def save_plot(result: Result, file: Location) -> None:
    if (file_type := Path(file).suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise BadInputError(f"{file}: a plot is saved as .png, .svg or .pdf.")
    if not Path(file).parent.is_dir():
        raise BadInputError(f"{file} cannot be written, as its folder does not exist. Name another.")
    plot = next(block for block in describe(result) if isinstance(block, Plot))
    Path(file).write_bytes(picture(plot, file_type))
