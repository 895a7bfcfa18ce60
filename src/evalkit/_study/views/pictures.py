"""A calibration's plots."""

from evalkit._study.calibration.result import Calibration
from evalkit._study.views.tables import measured, role
from evalkit._views.blocks import Absent, Plot
from evalkit._views.intervals import Row, intervals

UNMEASURED = Absent("Not shown: no judge was measured.")


def families(result: Calibration) -> Plot | Absent:
    if not (judges := measured(result)):
        return UNMEASURED
    limits, first = result.thresholds, next(iter(judges.values()))
    overall = Row("All items", {name: j.alpha for name, j in judges.items()}, threshold=limits.alpha or None)
    rows = [
        Row(
            family,
            {name: judge.families[family].alpha for name, judge in judges.items()},
            note=f"n = {group.agreement.n:,}" + ("" if group.gating else f", {role(group, result)}"),
            threshold=limits.family_alpha if group.gating else None,
            hollow=not group.gating,
        )
        for family, group in first.families.items()
    ]
    axis = "Krippendorff's α with its 95% interval (0 is chance, 1 is perfect)"
    return intervals(
        "α by family for each judge, with intervals and the threshold", [overall], rows, axis=axis
    )
