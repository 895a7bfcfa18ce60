"""`evalkit.study`: a study's evidence as DataFrames. Looking records nothing, and cannot unblind."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evalkit._scales import Point
from evalkit._study.annotators import annotator_figures, tagged
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.rows import Row
from evalkit._study.items import Item
from evalkit._study.labels import live
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace

if TYPE_CHECKING:
    import pandas as pd


def study(study: str, *, workspace: Location | None = None) -> "StudyFrames":
    """Open a registered study, read-only.

    Parameters
    ----------
    study
        The study: protocols/STUDY.toml.
    workspace
        As for `pack`.

    Returns
    -------
    StudyFrames

    Examples
    --------
    >>> opened = evalkit.study("support-answers")
    >>> joined = opened.verdicts.merge(opened.gold, on="task_id")
    >>> (joined.label == joined.gold).groupby(joined.judge).size().tolist()
    [120, 120, 120]
    """
    found = Study(Workspace.find(workspace), study)
    found.registration  # noqa: B018
    return StudyFrames(found)


class StudyFrames:
    """Tidy DataFrames that join on `task_id`, and in a study with `[criteria]` on `criterion`.

    Nothing of a hold-out item appears until a calibration has shown statistics on it, and no verdict
    until one has shown that judge's. A pass is True.

    Attributes
    ----------
    items
        A row per item, with its `split` if the study has one, and its `round` if there are several.
    labels
        A row per label or resolution that has not been revised.
    gold
        A row per item: its `state`, and its `gold` if that is settled.
    verdicts
        A row per item and judge, from the latest calibration that measured a judge of that name.
    calibrations
        A row per calibration and judge.
    annotators
        A row per annotator: their count, share of each answer, agreement with the others and median seconds.
    tags
        A row per dev item, annotator and `#tag` in that annotator's rationales.

    Examples
    --------
    >>> evalkit.study("support-answers").gold.state.unique().tolist()
    ['settled']
    """

    def __init__(self, study: Study) -> None:
        self._study = study

    def __repr__(self) -> str:
        return f"<study {self._study.name}: items, labels, gold, verdicts, calibrations, annotators, tags>"

    @property
    def items(self) -> "pd.DataFrame":
        study, shown = self._study, {key for keys in self._visible.values() for key in keys}
        unused = {"output"} if study.protocol.paired else {"output_a", "output_b"}
        columns = [name for name in Item.model_fields if name not in {"task_id", *unused}]
        rows = (
            item.model_dump(mode="json")
            | {"split": "pilot" if key in study.pilot else "dev" if key in study.dev else "holdout"}
            | {"round": getattr(study.round_of(key), "name", None)}
            for key, item in study.items.items()
            if key in shown
        )
        return self._frame(
            rows,
            [*["split"] * study.is_split, *["round"] * bool(study.latest.name), *columns],
            by_criterion=False,
        )

    @property
    def labels(self) -> "pd.DataFrame":
        rows = (
            dict(line)
            | {"label": self._point(criterion, line.label), "resolution": resolutions}
            | {"older_wording": self._study.is_outdated(line)}
            for criterion, keys in self._visible.items()
            for key in keys
            for resolutions in (False, True)
            for line in live(self._study.labels.history(key, criterion), resolutions=resolutions)
        )
        return self._frame(rows, ["annotator", "label", "rationale", "resolution", "at", *self._marks])

    @property
    def gold(self) -> "pd.DataFrame":
        rows = (
            {"task_id": key, "criterion": criterion, "gold": gold.label, "state": gold.state.value}
            | {"older_wording": any(map(self._study.is_outdated, self._study.labels.live(key, criterion)))}
            for criterion, keys in self._visible.items()
            for key in keys
            for gold in [self._study.gold_of(criterion)[key]]
        )
        return self._frame(rows, ["gold", "state", *self._marks])

    @property
    def verdicts(self) -> "pd.DataFrame":
        latest = {
            (row.task_id, row.criterion, name): row._asdict()
            | {"judge": name, "label": verdict.point, "score": verdict.score, "calibration": record.id}
            | {"fault": verdict.fault and verdict.fault.value}
            for record, row in self._shown
            for name in row.verdicts
            if record.by_criterion[row.criterion].judges[name].is_decided
            for verdict in [row.verdict(name)]
        }
        return self._frame(latest.values(), ["judge", "label", "score", "fault", "calibration"])

    @property
    def calibrations(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            {"calibration": c.id, "at": c.at, "round": c.round, **row}
            for c in self._study.calibrations
            for row in c._rows()
        ]
        return (
            pd.json_normalize(rows)
            if rows
            else pd.DataFrame(columns=["calibration", "at", "judge", "outcome"])
        )

    @property
    def annotators(self) -> "pd.DataFrame":
        import pandas as pd

        figures = annotator_figures(self._study).items()
        return pd.json_normalize([{"annotator": name} | one.model_dump() for name, one in figures])

    @property
    def tags(self) -> "pd.DataFrame":
        rows = (
            {"task_id": key, "annotator": annotator, "tag": tag}
            for key, annotator, tag in tagged(self._study)
        )
        return self._frame(rows, ["annotator", "tag"], by_criterion=False)

    @property
    def _marks(self) -> list[str]:
        return ["older_wording"] * any(map(self._study.is_outdated, self._study.labels.by_id.values()))

    @cached_property
    def _shown(self) -> list[tuple[Calibration, Row]]:
        return [(c, row) for c in self._study.calibrations if not c.is_recheck for row in c.shown_rows()]

    @cached_property
    def _visible(self) -> dict[str | None, list[str]]:
        study, seen = self._study, {(row.task_id, row.criterion) for _, row in self._shown}
        return {
            name: [
                key for key in study.items if not study.is_split or key in study.dev or (key, name) in seen
            ]
            for name in study.protocol.by_criterion
        }

    def _point(self, criterion: str | None, label: Point | None) -> Point | None:
        scale = self._study.protocol.by_criterion[criterion].scale
        return None if label is None else scale.points[scale.code(label)]

    def _frame(
        self, rows: Iterable[Mapping[str, Any]], columns: Sequence[str], *, by_criterion: bool = True
    ) -> "pd.DataFrame":
        import pandas as pd

        keys = ["task_id", "criterion"] if by_criterion and self._study.protocol.criteria else ["task_id"]
        return pd.DataFrame(list(rows), columns=[*keys, *columns])
