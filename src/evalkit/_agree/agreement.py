"""`agree`: agreement among the raters of any table."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evalkit._agree.ratings import Rating, Sheet, read_sheet
from evalkit._readers import Source
from evalkit._readers.cells import quoted
from evalkit._result import Frozen, TableResult
from evalkit._study.thresholds import Thresholds
from evalkit._wording import count
from evalkit.stats import Estimate, cohen_kappa, fleiss_kappa, krippendorff_alpha
from evalkit.stats._alpha import Level, check_level
from evalkit.stats._estimate import reaches
from evalkit.stats._rates import mean_score, rate

_NO_GROUP = "(none)"
_HIGH_AGREEMENT = 0.8
_SKEWED = 0.75


class GroupAgreement(Frozen):
    """Agreement on the `n` items that have two ratings or more.

    `agreement` is the share of pairs of ratings that are equal, averaged over items. `kappa` is Cohen's
    if the table has two raters, else Fleiss'. `skew` explains a low κ beside a high agreement.
    """

    n: int
    raters: tuple[str, ...]
    agreement: Estimate
    kappa: Estimate
    alpha: Estimate
    skew: str | None = None


class Agreement(GroupAgreement, TableResult):
    """Agreement on the whole table, and under `by` on each group. `notes` say how the table was read."""

    level: Level
    by: dict[str, GroupAgreement]
    notes: tuple[str, ...]

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for name, group in [(None, self), *self.by.items()]:
            yield {"group": name} | group.model_dump(include={"n", "agreement", "kappa", "alpha"})


def agree(
    file: Source,
    *,
    raters: Sequence[str] | str | None = None,
    level: Level = "nominal",
    by: str | None = None,
    cluster: str | None = None,
    columns: Mapping[str, str] | None = None,
    from_tool: str | None = None,
) -> Agreement:
    """Agreement, κ and α for a table of ratings. No workspace is needed.

    The table is long (`task_id`, `annotator` or `judge`, `label`) or wide (an id and a column per
    rater), and an empty cell is a missing rating. `raters` picks some of the raters, and `level` is
    α's level of measurement. `by` and `cluster` name columns: one to group the results by, and one
    that marks items which are not independent.
    """
    check_level(level)
    if isinstance(raters, str):
        raters = [name.strip() for name in raters.split(",") if name.strip()]
    sheet = read_sheet(
        file, raters=raters or None, level=level, by=by, cluster=cluster, columns=columns, tool=from_tool
    )
    groups: dict[str, list[int]] = {}
    for item, group in enumerate(sheet.groups if by else ()):
        groups.setdefault(group or _NO_GROUP, []).append(item)
    whole = _measure(sheet, range(len(sheet.rows)), level)
    notes = [*sheet.notes]
    if unpaired := len(sheet.rows) - whole.n:
        notes.append(f"Left out: {count(unpaired, 'item')} with fewer than two ratings.")
    if level != "nominal":
        notes.append(f"Only α uses the {level} scale. Agreement and κ count exact matches.")
    return Agreement(
        **dict(whole),
        level=level,
        by={name: _measure(sheet, groups[name], level) for name in sorted(groups)},
        notes=tuple(notes),
    )


def _measure(sheet: Sheet, items: Iterable[int], level: Level) -> GroupAgreement:
    paired = [i for i in items if len(sheet.raters) - sheet.rows[i].count(None) >= 2]
    rows, clusters = [sheet.rows[i] for i in paired], [sheet.clusters[i] for i in paired]
    if len(sheet.raters) == 2:
        agreement = rate([a == b for a, b in rows], clusters=clusters)
        kappa = cohen_kappa([a for a, _ in rows], [b for _, b in rows], clusters=clusters)
    else:
        agreement = mean_score([_equal_pairs(row) for row in rows], clusters=clusters)
        kappa = fleiss_kappa(rows, clusters=clusters)
    return GroupAgreement(
        n=len(rows),
        raters=tuple(name for i, name in enumerate(sheet.raters) if any(row[i] is not None for row in rows)),
        agreement=agreement,
        kappa=kappa,
        alpha=krippendorff_alpha(rows, level=level, clusters=clusters),
        skew=_skew(rows, agreement, kappa),
    )


def _equal_pairs(row: Sequence[Rating]) -> float:
    given = Counter(rating for rating in row if rating is not None)
    return sum(k * (k - 1) for k in given.values()) / (given.total() * (given.total() - 1))


def _skew(rows: Sequence[Sequence[Rating]], agreement: Estimate, kappa: Estimate) -> str | None:
    if not reaches(agreement.value, _HIGH_AGREEMENT) or reaches(kappa.value, Thresholds().kappa):
        return None
    given = Counter(rating for row in rows for rating in row if rating is not None)
    [(commonest, times)] = given.most_common(1)
    if times < _SKEWED * given.total():
        return None
    name = quoted(commonest) if isinstance(commonest, str) else f"{commonest:g}"
    return (
        f"Agreement is high but κ is {'undefined' if kappa.value is None else 'low'} because the classes are "
        f"skewed: {times:,} of {given.total():,} ratings are {name}, so raters would mostly agree by chance. "
        "κ asks whether they agree on the rare cases too. Rate more of those to find out."
    )
