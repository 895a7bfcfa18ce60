"""What the tools' files have in common, and the rows that each role makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalkit._errors import BadInputError
from evalkit._readers.cells import as_word, quoted
from evalkit._readers.columns import ID_COLUMNS, Request, Role, fold

_IDS = (*ID_COLUMNS, "id")


@dataclass(frozen=True)
class Opinion:
    """What one judge or annotator said of a sample."""

    by: str
    label: object = None
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """`columns` are under our names. `extras` are the user's own, which --column can reach."""

    id: str
    place: str
    columns: Mapping[str, Any]
    extras: Mapping[str, Any]
    opinions: Sequence[Opinion]
    repeat: int = 1


def users_id(request: Request, extras: Mapping[str, Any], place: str, *, usual: bool = True) -> str | None:
    """The id among the user's own fields: the one that --column names, else one with a `usual` name."""
    by_name = {fold(name): value for name, value in extras.items()}
    mapped = [request.mapping[name] for name in _IDS if name in request.mapping]
    for name in [*mapped, *(_IDS if usual else ())]:
        if word := as_word(by_name.get(fold(name))):
            return word
        if name in mapped and not request.lenient:
            raise BadInputError(f"{request.name}, {place}: there is no {quoted(name)}. Correct --column.")
    return None


def repeat_id(first: str, repeat: int) -> str:
    """The first go keeps its id, so that runs with different numbers of repeats still pair."""
    return first if repeat == 1 else f"{first}#{repeat}"


def bounded(score: float | None) -> float | None:
    """Tools allow any score, but a verdict's is within 0..1."""
    return score if score is not None and 0 <= score <= 1 else None


def rows_for(request: Request, samples: Sequence[Sample]) -> list[tuple[str, dict[str, Any]]]:
    """Each row, with the place in the file that it comes from."""
    key = next((name for name in [*request.required, *request.optional] if name in _IDS), "task_id")
    if request.trials and request.role is Role.CASES:
        samples = [s for s in samples if s.repeat == 1]

    def named(s: Sample) -> dict[str, Any]:
        if request.trials and request.role is not Role.CASES:
            return {key: s.id, "trial": s.repeat}
        return {key: repeat_id(s.id, s.repeat)}

    if request.role is Role.RATINGS:
        return [(s.place, named(s) | _groups(request, s) | _ratings(request, s)) for s in samples]
    if request.role is Role.LABELS:
        return [
            (s.place, _with({**named(s), "annotator": o.by, "label": o.label}, o.details))
            for s in samples
            for o in s.opinions
        ]
    if request.role is Role.VERDICTS:
        judges = dict.fromkeys(o.by for s in samples for o in s.opinions)
        # A judge that said nothing of a sample gets a row with no label: ungradable, not forgotten.
        return [
            (
                s.place,
                {**o.details, **named(s), "judge": o.by, "label": o.label, "output": s.columns["output"]},
            )
            for s in samples
            for o in ({judge: Opinion(judge) for judge in judges} | {o.by: o for o in s.opinions}).values()
        ]
    renamed = {"reference": "expected"} if request.role is Role.CASES else {}
    return [
        (
            s.place,
            _with(named(s) | {renamed.get(name, name): cell for name, cell in s.columns.items()}, s.extras),
        )
        for s in samples
    ]


def _with(own: dict[str, Any], extras: Mapping[str, Any]) -> dict[str, Any]:
    """A row with the user's other fields, except any that would pass for one of its own."""
    taken = {*map(fold, [*own, *_IDS])}
    return own | {name: value for name, value in extras.items() if fold(name) not in taken}


def _groups(request: Request, sample: Sample) -> dict[str, Any]:
    """The cluster, and the fields that were asked for. Any other would be taken for a rater."""
    wanted = {"cluster", *(fold(request.spellings(name)[0]) for name in request.required if name not in _IDS)}
    return {
        name: cell
        for name, cell in _with(dict(sample.columns), sample.extras).items()
        if fold(name) in wanted
    }


def _ratings(request: Request, sample: Sample) -> dict[str, object]:
    ratings: dict[str, object] = {}
    for opinion in sample.opinions:
        if ratings.setdefault(opinion.by, opinion.label) != opinion.label:
            raise BadInputError(
                f"{request.name}, {sample.place}: {quoted(opinion.by)} gave two ratings. Delete one."
            )
    return ratings
