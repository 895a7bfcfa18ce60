"""What the tools' files have in common, and the rows that each role makes of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evalkit._readers.cells import as_word, quoted
from evalkit._readers.columns import ID_COLUMNS, Request, Role, fold

Row = dict[str, Any]
IDS = (*ID_COLUMNS, "id")


class Rating(NamedTuple):
    """What one judge or annotator said of a sample: a `label`, or a `value` that may amount to one."""

    by: str
    label: object = None
    details: Mapping[str, Any] = {}
    value: object = None


class Sample(NamedTuple):
    """`columns` are under our names. `extras` are the user's own, which --column can reach."""

    id: str
    place: str
    columns: Row
    extras: Mapping[str, Any]
    ratings: Sequence[Rating]
    repeat: int = 1


def users_id(request: Request, extras: Mapping[str, Any], place: str, *, usual: bool = True) -> str | None:
    """The id among the user's own fields: the one that --column names, else one with a `usual` name."""
    by_name = {fold(name): value for name, value in extras.items()}
    mapped = [request.mapping[name] for name in IDS if name in request.mapping]
    for name in [*mapped, *(IDS if usual else ())]:
        if word := as_word(by_name.get(fold(name))):
            return word
        if name in mapped and not request.lenient:
            raise request.error(place, f"there is no {quoted(name)}. Correct --column.")
    return None


def rows_for(request: Request, samples: Sequence[Sample]) -> Iterator[tuple[str, Row]]:
    """Each row, with the place in the file that it comes from."""
    key = next((name for name in [*request.required, *request.optional] if name in IDS), "task_id")
    judges = dict.fromkeys(rating.by for sample in samples for rating in sample.ratings)
    for sample in samples:
        # The first go keeps its id, so that runs with different numbers of repeats still pair.
        own: Row = {
            key: sample.id if request.trials or sample.repeat == 1 else f"{sample.id}#{sample.repeat}"
        }
        if request.trials and request.role is not Role.CASES:
            own["trial"] = sample.repeat
        elif request.trials and sample.repeat > 1:
            continue
        yield from ((sample.place, row) for row in _rows(request, sample, own, [*judges]))


def _rows(request: Request, sample: Sample, own: Row, judges: list[str]) -> list[Row]:
    match request.role:
        case Role.RATINGS:
            return [own | _wide(request, sample)]
        case Role.LABELS:
            return [_with(own | {"annotator": r.by, "label": r.label}, r.details) for r in sample.ratings]
        case Role.VERDICTS:
            # A judge that said nothing of a sample gets a row with no label: ungradable, not forgotten.
            silent = [Rating(judge) for judge in judges if all(r.by != judge for r in sample.ratings)]
            own["output"] = sample.columns["output"]
            return [{**r.details, **own, "judge": r.by, "label": r.label} for r in [*sample.ratings, *silent]]
    renamed = {"reference": "expected"} if request.role is Role.CASES else {}
    return [_with(own | {renamed.get(n, n): cell for n, cell in sample.columns.items()}, sample.extras)]


def _with(own: Row, extras: Mapping[str, Any]) -> Row:
    """A row with the user's other fields, except any that would pass for one of its own."""
    taken = {*map(fold, [*own, *IDS])}
    return own | {name: value for name, value in extras.items() if fold(name) not in taken}


def _wide(request: Request, sample: Sample) -> Row:
    """The cluster, the fields that were asked for, and the ratings. Other fields would pass for raters."""
    wanted = {"cluster", *(fold(request.spellings(name)[0]) for name in request.required if name not in IDS)}
    ratings: Row = {}
    for rating in sample.ratings:
        if ratings.setdefault(rating.by, rating.label) != rating.label:
            raise request.error(sample.place, f"{quoted(rating.by)} gave two ratings. Delete one.")
    return {
        n: cell for n, cell in _with(sample.columns, sample.extras).items() if fold(n) in wanted
    } | ratings
