"""What `rate` found."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from evalkit._rendering.result import TableResult
from evalkit._scales import Categories, Ordinal, Scale, WrittenScale, scale_of
from evalkit._study.true_rates import Surveyed, TrueRate, by_category, headline
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate


class Difference(Frozen):
    """Group `a` minus group `b`, in what `of` names: pass_rate, mean or a category."""

    a: str
    b: str
    of: str
    difference: Estimate

    @property
    def is_clear(self) -> bool:
        return (self.difference.low or 0) > 0 or (self.difference.high or 0) < 0


class RoundRate(TrueRate):
    """One round's pool, or a whole table. `judge` is the one whose verdicts the figures rest on."""

    name: str | None
    judge: str | None
    groups: dict[str, TrueRate]
    differences: tuple[Difference, ...]

    @classmethod
    def of(cls, name: str | None, judge: str | None, found: Surveyed) -> "RoundRate":
        own = "mean" if found.scale.ordered else "pass_rate"
        return cls(
            **dict(found.rate()),
            name=name,
            judge=judge,
            groups={family: found.rate(family) for family in found.families},
            differences=tuple(
                Difference(a=str(a), b=str(b), of=of or own, difference=difference)
                for of, values in headline(found.scale).items()
                for (a, b), difference in found.survey.differences(values, found.families).items()
            ),
        )


class Waiting(Frozen):
    name: str | None
    items: int


class Row(NamedTuple):
    """A row of the table. A whole round has no `group`."""

    round: str | None
    group: str | None
    category: str | None
    n: int
    labelled: int
    judged: Estimate | None
    true: Estimate


class Rates(TableResult):
    """True rates. `to_frame()` has a row for each round and group, and on categories for each of those.

    Attributes
    ----------
    rounds
        Each has its `name`, its `n` items of which some are `labelled`, their true `pass_rate` or `mean`,
        the true `shares` of all points, and what the judge alone says, `judged`. `groups` has the same for
        each family or group, and `differences` has `a` minus `b` for each two of those.
    waiting
        For each round that is left out, its `name` and how many of its `items` still lack a final label.
    scale, ordered
        The possible answers, and whether they are ratings, which have an order.
    notes
        What the figures assume.

    Examples
    --------
    >>> rows = [{"gpt": "pass", "ann": label} for label in ("pass", "fail", None, None)]
    >>> evalkit.rate(rows, people="ann", judge="gpt").to_frame()[["judged.value", "true.value"]].values
    array([[1. , 0.5]])
    """

    study: str | None = None
    criterion: str | None = None
    scale: WrittenScale
    ordered: bool
    rounds: tuple[RoundRate, ...]
    waiting: tuple[Waiting, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def its_scale(self) -> Scale:
        if isinstance(self.scale, str):
            return scale_of(self.scale)
        return (Ordinal if self.ordered else Categories).of(self.scale)

    def figures(self) -> Iterator[Row]:
        for one in self.rounds:
            for group, rate in [(None, one), *one.groups.items()]:
                for of, true in by_category(rate.true).items():
                    yield Row(one.name, group, of, rate.n, true.n, by_category(rate.judged).get(of), true)

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for row in self.figures():
            yield row._asdict() | {
                "judged": row.judged and row.judged.model_dump(),
                "true": row.true.model_dump(),
            }
