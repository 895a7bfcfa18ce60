"""The lines that store an answer, and what forbids a resolution."""

from collections.abc import Sequence
from datetime import UTC, datetime

from evalkit._scales import Point
from evalkit._study.labels import Label, Origin, live
from evalkit._study.study import Study


def answer_lines(
    study: Study,
    task_id: str,
    annotator: str,
    label: Point | None,
    rationale: str,
    origin: Origin,
    *,
    supersedes: Sequence[Label] = (),
    saw: Sequence[Label] | None = None,
    criterion: str | None = None,
) -> list[Label]:
    """The lines that store one answer: one for each live line that it revises, or else one."""
    study.protocol.annotator(annotator)
    revised: list[str | None] = [line.id for line in supersedes]
    if revised:
        # If an earlier wording has come back, the author's answer under it is revised too.
        history = [x for x in study.labels.on_any_scale(task_id, criterion) if not study.is_outdated(x)]
        lines = live(history, resolutions=saw is not None)
        revised += [x.id for x in lines if x.annotator == annotator and x.id not in revised]
    return [
        Label.named(
            task_id=task_id,
            label=int(label) if isinstance(label, bool) else label,
            criterion=criterion,
            annotator=annotator,
            rationale=rationale,
            at=datetime.now(UTC),
            registration=study.registration.id,
            item=study.items[task_id].fingerprint,
            origin=origin,
            supersedes=earlier,
            saw=None if saw is None else tuple(sorted(line.id for line in saw)),
        )
        for earlier in revised or [None]
    ]


def why_not_resolve(
    study: Study, task_id: str, annotator: str, label: Point | None, criterion: str | None = None
) -> str | None:
    """What forbids a resolution, if anything does. A label of None excludes the item."""
    is_person, history = study.protocol.is_person, study.labels.history(task_id, criterion)
    if not is_person(annotator) and any(is_person(line.annotator) for line in history):
        return f'a person labelled "{task_id}", so a model cannot resolve it. Have a person resolve it.'
    if label is None and (home := study.round_of(task_id)) and home.shown:
        choices = study.protocol.by_criterion[criterion].scale.choices
        return (
            "a calibration has shown how the judges did on these items, so excluding one now could hide a "
            f"judge's mistake. Resolve it as {choices}."
        )
    if label is not None and not history:
        return f'"{task_id}" has no label to resolve. Import its labels first.'
    return None
