"""What the tools' files have in common, and the rows that each role makes of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from evalkit._readers.cells import CellError, LoneOne, as_label, as_word, quoted, readings
from evalkit._readers.columns import ID_COLUMNS, Request, Role, fold

Row = dict[str, Any]
IDS = (*ID_COLUMNS, "id")
# Inspect's grades: correct, partial, incorrect and no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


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
            raise request.error(place, f"there is no {quoted(name)} field. Correct that name in --column.")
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
            cause = f"{quoted(rating.by)} gave two ratings that differ. Delete one, and export again."
            raise request.error(sample.place, cause)
    return {
        n: cell for n, cell in _with(sample.columns, sample.extras).items() if fold(n) in wanted
    } | ratings


def with_labels(samples: Sequence[Sample], request: Request) -> list[Sample]:
    """Give a label and a score to each bare `value`, which only all of its scorer's values can explain."""
    values = {(r.by, as_word(r.value)) for sample in samples for r in sample.ratings}
    # Beside a 4, a 1 is the worst rating and no pass; beside an A, a C is no "correct".
    unusual = {(by, word) for by, word in values if word and _score(word) is None}
    on_a_scale = {by for by, word in unusual if len(word) == 1 or readings(word)}
    # Nor is a 1 known to be a pass until a 0, a fraction or a word shows what the scale is.
    told = {
        by for by, word in values if word and _score(word) is not None and 1 not in readings(word).values()
    }

    def labelled(rating: Rating) -> Rating:
        if (word := as_word(rating.value)) is None:
            return rating
        if rating.by in on_a_scale or (score := _score(word)) is None:
            return rating._replace(label=word)
        if rating.by not in told and request.mapping.get("pass") != "1":
            return rating._replace(label=LoneOne(word))
        # A fraction says neither pass nor fail, but can be compared with another.
        comparable = score in (0, 1) or request.role is Role.RATINGS
        label = word == "C" if word in _GRADES else word if comparable else None
        return rating._replace(label=label, details={**rating.details, "score": score})

    return [sample._replace(ratings=[*map(labelled, sample.ratings)]) for sample in samples]


def bounded(score: float | None) -> float | None:
    """Tools allow any score, but a verdict's is within 0..1."""
    return score if score is not None and 0 <= score <= 1 else None


def _score(word: str) -> float | None:
    with suppress(CellError):
        return float(as_label(word))
    return _GRADES.get(word, bounded(readings(word).get(".")))
