"""A judge's answers against gold, as shaded counts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from evalkit._rendering import plots
from evalkit._rendering.blocks import WIDTH, Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def heat_map(
    table: Sequence[Sequence[int]], points: Sequence[str], title: Sequence[str], tolerance: int = 0
) -> Plot:
    """`table` has a row for each point of gold, and `title` is its lines."""
    counts, words = np.array(table), plots.labels(points, 14)
    heading = plots.title(*title)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def draw(axes: "Axes") -> None:
        from matplotlib.patches import Rectangle

        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
        for (row, column), size in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, f"{size:,}", ha="center", va="center", color=colour)
            if abs(row - column) <= tolerance:
                axes.add_patch(
                    Rectangle((column + 0.03, row + 0.03), 0.94, 0.94, fill=False, color="#333333")
                )
        places = np.arange(len(words)) + 0.5
        axes.set_xticks(places, words, rotation=30 * (len("".join(words)) > 40))
        axes.set_yticks(places, words)
        axes.set(xlabel="The judge's answer (boxed: agrees; darker: more of its row)", ylabel="Label (gold)")
        axes.set_title(heading, **plots.TITLE)
        axes.invert_yaxis()

    description = f"Answers against gold: {', '.join(title)}"
    return Plot(description, draw, (WIDTH, 1 + 0.2 * len(heading.splitlines()) + 0.3 * len(words)))
