"""Loads every view, and lets results draw themselves with them."""

from evalkit._result import Result, as_html
from evalkit._views import (  # noqa: F401
    calibration,
    gate_evidence,
    labelling,
    overview,
    planning,
    ratings,
    scorecard,
    study,
    suite,
)
from evalkit._views.blocks import describe
from evalkit._views.html import as_fragment


@as_html.register
def _(result: Result) -> str:
    return as_fragment(describe(result))
