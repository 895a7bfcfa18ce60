"""Rows of intervals against thresholds: the plot that most pages open with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalkit._rendering import plots
from evalkit._rendering.blocks import WIDTH, Plot
from evalkit.stats._estimate import Estimate, reaches

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# In inches. The tallest plot fits a printed page.
_NAME, _LINE, _GAP, _TALLEST = 0.19, 0.125, 0.06, 7.6
_CHARACTERS = 62


@dataclass(frozen=True)
class Band:
    """An estimate for each series, such as each judge. A `hollow` row decides nothing."""

    name: str
    estimates: Mapping[str, Estimate | None]
    note: str = ""
    threshold: float | None = None
    hollow: bool = False
    ranked_by: str | None = None

    @property
    def rank(self) -> tuple[bool, float]:
        """Sorts the worst first: what is under its threshold, then by the lowest value or `ranked_by`'s."""
        found = [self.estimates[self.ranked_by]] if self.ranked_by else self.estimates.values()
        values = [e.value for e in found if e and e.value is not None]
        lowest = min(values, default=float("inf"))
        return self.threshold is None or reaches(lowest, self.threshold), lowest


def intervals(
    description: str,
    first: Sequence[Band],
    ranked: Sequence[Band] = (),
    *,
    axis: str,
    percent: bool = False,
    span: tuple[float, float] = (0, 1),
    plural: str = "families",
    title: str | None = None,
) -> Plot:
    """`first` in its own order, then as many of `ranked` as fit, the worst first."""
    names = list(dict.fromkeys(name for row in (*first, *ranked) for name in row.estimates))
    height = _NAME + _LINE * len(names) + _GAP
    worst = sorted(ranked, key=lambda row: row.rank)[: max(int(_TALLEST / height) - len(first), 3)]
    rows = [*first, *worst]
    if len(worst) < len(ranked):
        kind = "lowest" if rows[-1].ranked_by else "worst"
        axis += f"\nThe {len(worst)} {kind} of {len(ranked):,} {plural}; the table has the rest."
    keys = plots.labels(names, _CHARACTERS - 8)
    columns = max(_CHARACTERS // (max(map(len, [*keys, "threshold"])) + 8), 1)

    def draw(axes: "Axes") -> None:
        for index, key in enumerate(keys):
            # The space keeps a name that starts with "_" in the legend.
            axes.plot([], [], label=f" {key}" if key else None, **plots.series(index))
        if any(row.threshold is not None for row in rows):
            axes.plot([], [], label="threshold", **plots.THRESHOLD)
        for place, row in enumerate(rows):
            top, bottom = place * height + _NAME, (place + 1) * height - _GAP
            axes.axhspan(top - 0.02, bottom + 0.02, color="#000000", alpha=0.045, linewidth=0)
            if row.threshold is not None:
                axes.plot([row.threshold] * 2, [top - 0.03, bottom + 0.03], **plots.THRESHOLD)
            for index, name in enumerate(names):
                if estimate := row.estimates.get(name):
                    plots.draw_interval(
                        axes, estimate, top + (index + 0.5) * _LINE, index, filled=not row.hollow
                    )
        ends = [end for row in rows for e in row.estimates.values() if e for end in (e.low, e.high) if end]
        low, high, margin = min([span[0], *ends]), max([span[1], *ends]), (span[1] - span[0]) / 50
        axes.set(xlim=(low - margin, high + margin), ylim=(len(rows) * height, 0), xlabel=axis)
        _name_rows(axes, rows, height)
        if percent:
            axes.xaxis.set_major_formatter("{x:.0%}")
        axes.grid(axis="x")
        if axes.get_legend_handles_labels()[0]:
            plots.legend(axes, columns)
        if title:
            axes.set_title(plots.title(title), pad=72 * above + 8, **plots.TITLE)

    above = 0.22 * -(-(len(list(filter(None, keys))) + 1) // columns)
    return Plot(
        description,
        draw,
        (WIDTH, 0.6 + 0.25 * bool(title) + 0.17 * axis.count("\n") + above + len(rows) * height),
    )


def _name_rows(axes: "Axes", rows: Sequence[Band], height: float) -> None:
    """Each name stands above its row, where it has the whole width."""
    notes = [f" ({row.note})" if row.note else "" for row in rows]
    names = plots.labels([row.name for row in rows], max(_CHARACTERS - max(map(len, notes), default=0), 24))
    places = [place * height + _NAME / 2 for place in range(len(rows))]
    axes.set_yticks(places, [name + note for name, note in zip(names, notes, strict=True)], ha="left")
    axes.tick_params(axis="y", length=0, pad=-1)
    axes.spines["left"].set_visible(False)
