"""The one shape in which every statistic is reported."""

from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from evalkit._values.frozen import Frozen

# Far above the rounding error of our arithmetic, far below any difference that a count can make.
_FLOAT_NOISE = 1e-12


class Estimate(Frozen):
    """A statistic with its 95% interval and the number of items behind it.

    Attributes
    ----------
    value, low, high
        The statistic and the ends of its interval. All are None when it is undefined.
    n
        The number of items.
    k
        A rate's numerator, unless its items are weighted.
    p_value
        A paired difference's one-sided test for a drop.
    reason
        Why it is undefined; or, beside a value, what had to be assumed.

    Examples
    --------
    >>> evalkit.stats.proportion(0, 0)
    Estimate(value=None, low=None, high=None, n=0, k=0, p_value=None, reason='there are no items')
    """

    value: float | None
    low: float | None
    high: float | None
    n: int
    k: int | None = None
    p_value: float | None = None
    reason: str | None = None

    @model_serializer(mode="wrap")
    def _omit_what_does_not_apply(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # Annotating the return type would replace the fields in the JSON Schema.
        fields: dict[str, Any] = serialize(self)
        return {k: v for k, v in fields.items() if v is not None or k in ("value", "low", "high")}


def undefined(reason: str, n: int, *, k: int | None = None) -> Estimate:
    return Estimate(value=None, low=None, high=None, n=n, k=k, reason=reason)


def reaches(value: float | None, threshold: float) -> bool:
    """Whether a value is at or above a threshold, float noise aside. An undefined value is not."""
    return value is not None and value >= threshold - _FLOAT_NOISE
