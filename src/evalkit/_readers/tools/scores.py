"""What a scorer's bare value means, which only all of its values together can tell."""

from collections.abc import Sequence
from contextlib import suppress

from evalkit._readers.cells import CellError, LoneOne, as_label, as_word, readings
from evalkit._readers.columns import Request, Role
from evalkit._readers.tools.samples import Rating, Sample

# Inspect's grades: correct, partial, incorrect and no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def with_labels(samples: Sequence[Sample], request: Request) -> list[Sample]:
    """Give a label and a score to each rating that has only a `value`."""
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
