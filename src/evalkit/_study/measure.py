"""A judge's verdicts against a study's gold. `calibrate`, `try` and a standing all measure here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from evalkit._judges import Verdict
from evalkit._scales import PASS_FAIL, Categories, Point, Scale
from evalkit._study.calibration.rows import Row
from evalkit._study.calibration.rules import Assessment, Check, Outlook, Reason
from evalkit._study.items import Item
from evalkit._study.statistics import Measures, Statistics
from evalkit._study.thresholds import Thresholds
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate, paired_difference
from evalkit.stats._correlation import correlation
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._estimate import undefined

# Items without a family are checked as one, so that leaving it out hides nothing.
NO_FAMILY = "(none)"


# An item of a pack, or its row in a record.
Placed = Item | Row


class Graded(NamedTuple):
    """`weight` is how many items of a pool this one stands for."""

    item: Placed
    gold: Point
    verdict: Verdict
    weight: float = 1.0

    def is_right(self, scale: Scale) -> bool:
        return self.verdict.point is not None and scale.agrees(self.gold, self.verdict.point)


class Miss(Frozen):
    """An item that a judge got wrong. Its `label` is null after a fault, and in the first release."""

    task_id: str
    family: str | None
    gold: Point
    label: Point | None = None


def clusters_of(items: Sequence[Placed]) -> list[str] | None:
    """Each item's cluster, which its copies share. None if all the items are independent."""
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while (above := leaders.get(name, name)) != name:
            leaders[name], name = leaders.get(above, above), above
        return name

    own = [f"shows {item.shows}" if item.shows else f"alone {item.task_id}" for item in items]
    for item, name in zip(items, own, strict=True):
        if item.cluster:
            leaders[leader(name)] = leader(f"in {item.cluster}")
    return [*map(leader, own)] if leaders or len(set(own)) < len(own) else None


def crosstab(scale: Scale, rows: Sequence[Graded]) -> Crosstab:
    return scale.crosstab(
        [row.gold for row in rows],
        [row.verdict.point for row in rows],
        clusters=clusters_of([row.item for row in rows]),
        weights=[row.weight for row in rows],
    )


class Examined(Statistics):
    """All that a judge's verdicts on some items show.

    `table` counts gold (rows) against the judge (columns), in the order of the scale's points, and
    `distinct` the items at each point of gold, with copies counted once. `faults` count as wrong.
    """

    reasons: tuple[Reason, ...] = ()
    settled: bool | None = None
    position_consistency: Estimate | None = None
    longer_wins: Estimate | None = None
    verbosity_bias: Estimate | None = None
    table: tuple[tuple[int, ...], ...] = ()
    distinct: tuple[int, ...] = ()
    faults: int = 0
    effective_n: float | None = None
    checks: tuple[Check, ...] = ()
    families: dict[str, Measures] = {}
    strata: dict[str, Measures] = {}


class Examination:
    """A judge's verdicts on some items, put through the rules. Each part is worked out when asked for."""

    def __init__(
        self, scale: Scale, rows: Sequence[Graded], thresholds: Thresholds, outlook: Outlook | None = None
    ) -> None:
        self.scale, self.rows, self.table = scale, rows, crosstab(scale, rows)
        families = self._grouped([row.item.family for row in rows])
        self.assessment = Assessment(self.table, families, thresholds, outlook or Outlook())

    def figures(self, items: Mapping[str, Item], *, checked: bool = True) -> Examined:
        """`items` have the texts, for the judge's habits."""
        found, rows = self.assessment, self.rows
        checks = found.checks if checked else ()
        gating = {check.family for check in checks if check.statistic == "alpha"}
        strata = self._grouped([row.item.stratum for row in rows])
        return Examined(
            **dict(Statistics.of(self.scale, self.table)),
            **(_order_and_length if self.scale.paired else _verbosity_bias)(self.scale, rows, items),
            reasons=found.reasons if checked else (),
            settled=found.settled if checked else None,
            table=tuple(map(tuple, self.table.counts.tolist())),
            distinct=distinct(self.scale, rows),
            faults=sum(row.verdict.fault is not None for row in rows),
            effective_n=self.table.effective_n,
            checks=checks,
            families={name: Measures.of(one, gating=name in gating) for name, one in found.families.items()},
            strata={name: Measures.of(stratum) for name, stratum in strata.items()},
        )

    def _grouped(self, names: Sequence[str | None]) -> dict[str, Crosstab]:
        groups = defaultdict(list)
        for place, name in enumerate(names):
            groups[name or NO_FAMILY].append(place)
        return {name: self.table.subset(groups[name]) for name in sorted(groups)} if any(names) else {}


def evened(rows: Sequence[Graded]) -> list[Graded]:
    """One round's rows with a mean weight of 1, so that beside other rounds it counts by its labels."""
    mean = sum(row.weight for row in rows) / max(len(rows), 1)
    return [*rows] if mean == 1 else [row._replace(weight=row.weight / mean) for row in rows]


def distinct(scale: Scale, rows: Iterable[Graded]) -> tuple[int, ...]:
    golds = Counter({row.item.shows or row.item.task_id: row.gold for row in rows}.values())
    return tuple(golds[point] for point in scale.points)


def misses(scale: Scale, rows: Iterable[Graded]) -> tuple[Miss, ...]:
    return tuple(
        Miss(task_id=row.item.task_id, family=row.item.family, gold=row.gold, label=row.verdict.point)
        for row in rows
        if not row.is_right(scale)
    )


def gain(scale: Scale, before: Sequence[Graded], now: Sequence[Graded]) -> Estimate:
    """One judge's agreement less another's, on the same items."""
    right = ([row.is_right(scale) for row in rows] for rows in (before, now))
    difference = paired_difference(*right, clusters=clusters_of([row.item for row in now]))
    return difference.model_copy(update={"p_value": None})  # It tests only for a drop.


def _verbosity_bias(scale: Scale, rows: Sequence[Graded], items: Mapping[str, Item]) -> dict[str, Any]:
    """The correlation of an output's length with the judge's score less gold, both from 0 to 1."""
    if isinstance(scale, Categories):
        return {}
    lengths, errors, answered, top = [], [], [], len(scale.points) - 1
    for row in rows:
        if (text := items[row.item.task_id].answer) is not None and (point := row.verdict.point) is not None:
            score = scale.code(point) / top if row.verdict.score is None else row.verdict.score
            lengths.append(len(text))
            errors.append(score - scale.code(row.gold) / top)
            answered.append(row)
    if not answered:
        return {"verbosity_bias": undefined("the items have no output", 0)}
    table = crosstab(scale, answered)
    clusters = None if table.clusters is None else table.clusters.tolist()
    return {"verbosity_bias": correlation(lengths, errors, clusters=clusters, weights=table.weights)}


def _order_and_length(_: Scale, rows: Sequence[Graded], items: Mapping[str, Item]) -> dict[str, Any]:
    """A fault is never consistent. A tie, and outputs of one length, say nothing about length."""

    def rate(among: Sequence[Graded], hits: Iterable[bool]) -> Estimate:
        pairs = zip(among, hits, strict=True)
        return crosstab(
            PASS_FAIL, [Graded(r.item, True, Verdict.of(hit), r.weight) for r, hit in pairs]
        ).agreement

    longer = {
        item.task_id: "a" if len(a) > len(b) else "b"
        for item in (items[row.item.task_id] for row in rows)
        if len(a := item.output_a or "") != len(b := item.output_b or "")
    }
    won = [row for row in rows if row.item.task_id in longer and row.verdict.point in ("a", "b")]
    return {
        "position_consistency": rate(rows, (len(set(row.verdict.orders or ())) == 1 for row in rows)),
        "longer_wins": rate(won, (row.verdict.point == longer[row.item.task_id] for row in won)),
    }
