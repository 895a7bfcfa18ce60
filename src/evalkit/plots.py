"""Plots of results, in the style of the reports.

Each takes a result and an optional `ax`, and returns the Axes, which you may go on to change. Without
`ax`, it makes a pyplot figure of a fitting size. If there is nothing to plot, the Axes say why.
"""

from collections.abc import Mapping

from matplotlib.axes import Axes

from evalkit._rendering.blocks import Absent
from evalkit._rendering.figure import on_axes
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.views import pictures
from evalkit._suite.gating.results import Gate
from evalkit._suite.views.tables import rates_plot
from evalkit._trends.scorecard import Card, Scorecard
from evalkit._trends.views import trend_plot
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some

__all__ = ["agreement", "annotators", "confusion", "families", "pool", "rates", "trend"]


def agreement(result: Calibration, ax: Axes | None = None, *, criterion: str | None = None) -> Axes:
    """Each judge's agreement, κ and α, and its worst family, with intervals against the thresholds.

    Where people labelled, their agreement with each other stands beside the judges'.

    Parameters
    ----------
    result
        A calibration.
    ax
        The Axes to draw on.
    criterion
        In a study with several, the one to plot. By default, the first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = evalkit.show(evalkit.study("support-answers").calibrations.calibration.iloc[-1])
    >>> evalkit.plots.agreement(result).get_yticklabels()[0].get_text()
    'Agreement (needs 85%)'
    """
    return on_axes(pictures.agreement(*_part(result, criterion)), ax)


def families(result: Calibration, ax: Axes | None = None, *, criterion: str | None = None) -> Axes:
    """Each judge's α by family, the worst first and as many as fit a page.

    A hollow marker is a family whose α is not checked. If all of a family's items have the same label, its α
    is undefined and is not drawn.

    Parameters
    ----------
    result
        A calibration.
    ax
        The Axes to draw on.
    criterion
        In a study with several, the one to plot. By default, the first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = evalkit.show(evalkit.study("support-answers").calibrations.calibration.iloc[-1])
    >>> evalkit.plots.families(result).get_yticklabels()[0].get_text()
    'All items'
    """
    return on_axes(pictures.families(*_part(result, criterion)), ax)


def annotators(result: Calibration, ax: Axes | None = None, *, criterion: str | None = None) -> Axes:
    """Cohen's κ between each two annotators, the worst first.

    Parameters
    ----------
    result
        A calibration.
    ax
        The Axes to draw on.
    criterion
        In a study with several, the one to plot. By default, the first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = evalkit.show(evalkit.study("support-answers").calibrations.calibration.iloc[-1])
    >>> len(evalkit.plots.annotators(result).get_yticks()) == len(result.annotators)
    True
    """
    return on_axes(pictures.annotators(*_part(result, criterion)), ax)


def pool(result: Calibration, ax: Axes | None = None, *, criterion: str | None = None) -> Axes:
    """The true pass rate, mean rating or shares of the pool that was sampled, beside the judge's figure.

    Parameters
    ----------
    result
        A calibration.
    ax
        The Axes to draw on.
    criterion
        In a study with several, the one to plot. By default, the first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = evalkit.show(evalkit.study("support-answers").calibrations.calibration.iloc[-1])
    >>> evalkit.plots.pool(result).texts[0].get_text()
    'Not shown: this calibration has no pass rate of a pool.'
    """
    return on_axes(pictures.pool(*_part(result, criterion)), ax)


def confusion(
    result: Calibration, ax: Axes | None = None, *, criterion: str | None = None, judge: str | None = None
) -> Axes:
    """A heat map of one judge's answers against the labels, in counts of items.

    Parameters
    ----------
    result
        A calibration.
    ax
        The Axes to draw on.
    criterion
        In a study with several, the one to plot. By default, the first.
    judge
        Its name. By default, the judge that did best.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = evalkit.show(evalkit.study("support-answers").calibrations.calibration.iloc[-1])
    >>> [label.get_text() for label in evalkit.plots.confusion(result).get_xticklabels()]
    ['fail', 'pass']
    """
    part, criterion = _part(result, criterion)
    name = _known("judge", judge or part.leader[0], part.judges)
    return on_axes(pictures.confusion(part, criterion, name), ax)


def rates(result: Gate, ax: Axes | None = None) -> Axes:
    """A gate's pass rate, overall and by family, against its thresholds.

    Parameters
    ----------
    result
        A gate.
    ax
        The Axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> gate = evalkit.gate("support", "example/candidate.csv", subject="support-agent", notebook=False)
    >>> evalkit.plots.rates(gate).get_yticklabels()[0].get_text().startswith("All cases")
    True
    """
    return on_axes(rates_plot(result), ax)


def trend(result: Scorecard | Card, ax: Axes | None = None) -> Axes:
    """One subject's pass rate and mean score on one suite over time, with baselines and regressions.

    Parameters
    ----------
    result
        One of a scorecard's `scorecards`, or the scorecard itself for its first.
    ax
        The Axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> evalkit.plots.trend(evalkit.scorecard(suite="support")).get_title("left")
    'support-agent (agent) on support'
    """
    cards = result.scorecards if isinstance(result, Scorecard) else [result]
    return on_axes(trend_plot(cards[0]) if cards else Absent("Nothing is recorded yet."), ax)


def _part(result: Calibration, criterion: str | None) -> tuple[CriterionResult, str | None]:
    name = _known("criterion", criterion, result.criteria) if criterion else next(iter(result.by_criterion))
    return result.by_criterion[name], name


def _known(what: str, name: str, known: Mapping[str, object]) -> str:
    if name not in known:
        raise BadInputError(f'This calibration has no {what} "{name}". Choose from: {some(known, 20)}.')
    return name
