"""Arguments, checked once and turned into arrays."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit._values.errors import BadInputError

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Values = Sequence[Any] | ArrayLike
Clusters = Iterable[Hashable] | None

MISSING = -1


def is_missing(value: object) -> bool:
    """None, and whatever is not plainly equal to itself: NaN, and pandas' NA."""
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def check_counts(**counts: object) -> None:
    for name, value in counts.items():
        if not (isinstance(value, Real) and float(value).is_integer() and float(value) >= 0):
            raise BadInputError(f"{name} must be a whole number, 0 or more, not {value!r}.")


def check_share(k: int, n: int) -> None:
    check_counts(k=k, n=n)
    if k > n:
        raise BadInputError(f"k must be at most n, but k is {k} and n is {n}.")


def check_paired(**pair: NDArray[Any]) -> None:
    (first, a), (second, b) = pair.items()
    if len(a) != len(b):
        raise BadInputError(f"{first} and {second} must be equally long, not {len(a)} and {len(b)}.")


def as_array(name: str, values: Values, *, dimensions: int = 1) -> NDArray[Any]:
    """An array of numbers if that is all there is, else of the values as they were given."""
    shape = "a flat sequence" if dimensions == 1 else "a table of items × raters, with rows of one length"
    try:
        array = np.asarray(values)
    except ValueError:
        raise BadInputError(f"{name} must be {shape}.") from None
    if array.shape == (0,):
        return np.empty((0,) * dimensions)
    if array.ndim != dimensions:
        raise BadInputError(f"{name} must be {shape}.")
    # Beside text, NumPy would turn 1 into "1" and NaN into "nan".
    return array if array.dtype.kind in "biuf" else np.asarray(values, dtype=object)


def as_numbers(name: str, values: Values) -> Floats:
    array = as_array(name, values)
    if array.dtype != object or all(isinstance(v, Real | np.bool_) for v in array):
        numbers = array.astype(float)
        if np.isfinite(numbers).all():
            return numbers
    raise BadInputError(f"{name} must hold only finite numbers, with none missing.")


def encode(ratings: NDArray[Any]) -> tuple[Codes, list[Any]]:
    """Each rating as its place among the distinct ratings, or MISSING; and those ratings, sorted."""
    if ratings.dtype != object:
        present = ratings == ratings
        distinct = np.unique(ratings[present])
        return np.where(present, np.searchsorted(distinct, ratings), MISSING), distinct.tolist()
    flat = ratings.ravel().tolist()
    try:
        values = [v for v in set(flat) if not is_missing(v)]
    except TypeError:
        raise BadInputError("A rating must be a single value, such as a number or a text.") from None
    values.sort(key=lambda v: (0, float(v), "") if isinstance(v, Real | np.bool_) else (1, 0.0, repr(v)))
    places: Mapping[Any, int] = {value: place for place, value in enumerate(values)}
    return np.array([places.get(v, MISSING) for v in flat], dtype=np.intp).reshape(ratings.shape), values


def cluster_codes(clusters: Clusters, n: int) -> Codes | None:
    """A number for each item's cluster. An item whose cluster is missing stands alone."""
    if clusters is None:
        return None
    firsts: dict[Hashable, int] = {}
    try:
        codes = np.array([firsts.setdefault(name, row) for row, name in enumerate(clusters)], dtype=np.intp)
    except TypeError:
        raise BadInputError("clusters must be a sequence of names, one per item.") from None
    if len(codes) != n:
        raise BadInputError(f"clusters must name one cluster per item: {len(codes)} names for {n} items.")
    alone = np.isin(codes, [row for name, row in firsts.items() if is_missing(name)])
    return np.where(alone, np.arange(n), codes)
