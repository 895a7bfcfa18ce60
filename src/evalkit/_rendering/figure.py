"""Plots on pyplot's figures, which a notebook shows as a report does."""

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit._rendering.blocks import WIDTH, Absent, Plot
from evalkit._rendering.html import Shown, image, wrapped
from evalkit._rendering.plots import paint, saved


class _Figure(Figure):
    content: Plot | Absent

    def _ipython_display_(self) -> None:
        """As an SVG with a description. The inline backend would make a PNG with none."""
        from IPython.display import display

        if isinstance(self.content, Absent):
            display(Shown([self.content]))  # type: ignore[no-untyped-call]
        else:
            html = wrapped(image(self.content.description, saved(self)))
            display({"text/html": html, "text/plain": self.content.description}, raw=True)  # type: ignore[no-untyped-call]


def on_axes(content: Plot | Absent, axes: Axes | None) -> Axes:
    """If there is nothing to plot, the axes say why."""
    if axes is None:
        size = content.size if isinstance(content, Plot) else (WIDTH, 0.6)
        figure = pyplot.figure(FigureClass=_Figure, figsize=size, layout="constrained")
        if isinstance(figure, _Figure):
            figure.content = content
        axes = figure.add_subplot()
    if isinstance(content, Plot):
        paint(content, axes)
    else:
        axes.set_axis_off()
        axes.text(0.5, 0.5, content.text, ha="center", va="center", wrap=True, parse_math=False)
    return axes
