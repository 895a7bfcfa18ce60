"""`agree`: agreement among the raters of any table."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args

from evalkit._agree.people import JudgeAgreement, Panel
from evalkit._agree.ratings import Rating, Sheet, names_in, read_sheet
from evalkit._readers import Source
from evalkit._readers.cells import quoted
from evalkit._rendering.result import TableResult
from evalkit._scales import Point, typed_scale
from evalkit._study.thresholds import Statistic, Thresholds
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit._values.wording import count
from evalkit.stats import Estimate, cohen_kappa, fleiss_kappa, krippendorff_alpha
from evalkit.stats._alpha import Level, check_level
from evalkit.stats._alt_test import EPSILON
from evalkit.stats._ceiling import Ceiling, people_agreement
from evalkit.stats._estimate import reaches
from evalkit.stats._rates import rate

_NO_GROUP = "(none)"
_HIGH_AGREEMENT = 0.8
_SKEWED = 0.75
_ALWAYS = ("agreement", "kappa", "alpha")


class GroupAgreement(Frozen):
    """Agreement on the `n` items that have two ratings or more.

    `agreement` is the share of pairs of ratings that are equal, averaged over items. `kappa` is Cohen's
    if the table has two raters, else Fleiss'. `skew` explains a low κ beside a high agreement.
    Where people were named, those figures are theirs alone, and the rest are set: see `Agreement`.
    """

    n: int
    raters: tuple[str, ...]
    agreement: Estimate
    kappa: Estimate
    alpha: Estimate
    skew: str | None = None
    ceiling: Ceiling | None = None
    ties: int = 0
    judges: dict[str, JudgeAgreement] = {}


class Agreement(GroupAgreement, TableResult):
    """Agreement in a table of ratings. `to_frame()` has a row for it, each group and each judge.

    Attributes
    ----------
    n, raters
        The items with two ratings or more, and who rated them: the people alone, if they were named.
    agreement, kappa, alpha
        The share of pairs of their ratings that are equal, Cohen's κ for two raters or else Fleiss',
        and Krippendorff's α at the `level` asked for.
    skew
        Why κ is low beside a high agreement, if skewed classes are the cause.
    judges
        With `people`, each other rater against the people: `agreement`, `kappa`, `alpha`, `confusion`,
        `alt_test`, its `misses` and whether it met the `minimums`. Pass/fail adds `sensitivity` and
        `specificity`, categories add `recall`, and ratings add `exact`, `bias` and `spearman`.
    ceiling, ties
        With `people`, their own agreement, counted as a judge's is, and the items left out for a tie.
    by
        All of the above for each group.
    notes
        How the table was read.

    Examples
    --------
    >>> evalkit.agree([{"id": 1, "ann": "a", "bob": "a"}, {"id": 2, "ann": "a", "bob": "b"}]).agreement.value
    0.5
    """

    level: Level
    by: dict[str, GroupAgreement]
    notes: tuple[str, ...]

    @property
    def exit_code(self) -> int:
        return int(not all(one.passed for judge in self.judges.values() for one in judge.minimums))

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for name, group in [(None, self), *self.by.items()]:
            figures = {"n", "agreement", "kappa", "alpha"}
            yield (
                {"group": name} | ({"judge": None} if self.judges else {}) | group.model_dump(include=figures)
            )
            for judge, found in group.judges.items():
                yield {"group": name, "judge": judge} | found.model_dump(
                    exclude={"confusion", "misses", "minimums", "pool_shares"}
                )


def agree(
    file: Source,
    *,
    raters: Sequence[str] | str | None = None,
    people: Sequence[str] | str | None = None,
    epsilon: float | None = None,
    minimums: Mapping[str, float] | None = None,
    level: Level = "nominal",
    scale: str | Sequence[Point] | None = None,
    by: str | None = None,
    cluster: str | None = None,
    columns: Mapping[str, str] | None = None,
    from_tool: str | None = None,
) -> Agreement:
    """Measure agreement in any table of ratings, and judges against people. No workspace is needed.

    Parameters
    ----------
    file
        A table with a column for each rater, or with the columns task_id, annotator (or judge) and label.
        An empty cell is a missing rating.
    raters
        The raters to compare, if not all.
    people
        The raters who are people. Their majority, or at the ordinal level their median, counts as the right
        answer. Every other rater is a judge, and is compared with them.
    epsilon
        How much worse than a person a judge may be, and still pass the alternative-annotator test, which
        asks whether it could stand in for one of the people. Default: 0.2.
    minimums
        A minimum for agreement, kappa, alpha, sensitivity or specificity. If a judge is under one, the exit
        code is 1. For this, an item that a judge left blank counts as wrong.
    level
        How α weighs a disagreement: nominal (all alike), ordinal (by rank), interval or ratio (by size).
    scale
        The ratings, such as 1,2,3,4,5, which make the level ordinal; or the categories. By default, the
        values that the people used.
    by
        Also report each group in this column, such as each criterion.
    cluster
        The column that groups items which are alike, such as answers to one prompt. It widens the intervals.
    columns
        The file's own names for columns, as in {"task_id": "uuid"}.
    from_tool
        The tool that wrote the file: inspect, promptfoo or label-studio.

    Returns
    -------
    Agreement
        κ and α are undefined where every rating is the same.

    Examples
    --------
    >>> rows = [(1, "pass", "pass", "pass"), (2, "fail", "fail", "pass"), (3, "fail", "fail", "fail")]
    >>> table = [dict(zip(["id", "ann", "bob", "gpt"], row)) for row in rows]
    >>> evalkit.agree(table, people="ann,bob").judges["gpt"].confusion
    Confusion(tp=1, fn=0, fp=1, tn=1)
    """
    check_level(level)
    if (stated := None if scale is None else typed_scale(scale)) and stated.ordered:
        level = "ordinal" if level == "nominal" else level
    elif stated and level != "nominal":
        raise BadInputError(
            f"--level {level} is for ratings that are numbers, but --scale lists words. Leave out --level, "
            "or list numbers."
        )
    if epsilon is not None and not names_in(people):
        raise BadInputError(
            "--epsilon only applies when judges are compared with people. Say which raters are people with "
            "--people, or leave out --epsilon."
        )
    if names_in(people) and level not in ("nominal", "ordinal"):
        raise BadInputError(
            f"--people cannot be used with --level {level}. For ratings such as 1 to 5, give --level ordinal."
        )
    sheet = read_sheet(
        file,
        raters=names_in(raters) or None,
        people=names_in(people),
        level=level,
        scale=stated,
        by=by,
        cluster=cluster,
        columns=columns,
        tool=from_tool,
        gating=bool(minimums),
    )
    panel = None
    if sheet.people:
        panel = Panel(
            sheet, stated, ordered=level == "ordinal", epsilon=EPSILON if epsilon is None else epsilon
        )
        sheet = sheet.of_people()
    groups: dict[str, list[int]] = {}
    for item, group in enumerate(sheet.groups if by else ()):
        groups.setdefault(group or _NO_GROUP, []).append(item)
    whole = _measure(sheet, range(len(sheet.rows)), level, panel, _minimums(minimums or {}, panel))
    notes = [*sheet.notes]
    if (unpaired := len(sheet.rows) - whole.n) and len(sheet.raters) > 1:
        whose, who = ("The people's agreement with each other", "people") if panel else ("This", "raters")
        notes.append(f"{whose} leaves out {count(unpaired, 'item')} that fewer than two {who} rated.")
    if panel:
        notes += _about_gold(panel, whole)
    elif level != "nominal":
        notes.append("Only α gives credit for ratings that are close. Agreement and κ count exact matches.")
    return Agreement(
        **dict(whole),
        level=level,
        by={name: _measure(sheet, groups[name], level, panel) for name in sorted(groups)},
        notes=tuple(notes),
    )


def _minimums(given: Mapping[str, float], panel: Panel | None) -> dict[str, float]:
    if given and not (panel and panel.judges):
        raise BadInputError(
            "--min applies to judges. Say which raters are people with --people, and leave the judges out of "
            "that list: every other rater is then a judge."
        )
    known = [name for name in get_args(Statistic) if not panel or name in (*_ALWAYS, *panel.scale.statistics)]
    found = {}
    for name, value in given.items():
        with suppress(TypeError, ValueError):
            found[name] = float(value)
        if name not in known or not 0 <= found.get(name, -1) <= 1:
            raise BadInputError(
                f"--min {name}={value} cannot be used. Give a number from 0 to 1 for one of "
                f"{', '.join(known)}, as in agreement=0.85."
            )
    return found


def _about_gold(panel: Panel, whole: GroupAgreement) -> list[str]:
    notes = [f"On each item, the {panel.rule} of the people's answers counts as the right answer."]
    if panel.ordered and (points := panel.scale.points):
        within = "at most one step apart" if panel.scale.tolerance else "equal"
        guessed = ", going by the people's ratings (if it has more, list them with --scale)" * (
            not panel.stated
        )
        notes.append(
            f"The scale has {len(points)} points, from {points[0]} to {points[-1]}{guessed}. Two ratings "
            f"count as agreeing if they are {within}. A judge's κ is weighted by the squared distance."
        )
    return notes + [
        f"{name} gave no verdict on {count(judge.unrated, 'item')} that the people labelled. Its agreement, "
        "κ and α leave those out, but the alternative-annotator test and any --min count them as wrong."
        for name, judge in whole.judges.items()
        if judge.unrated
    ]


def _measure(
    sheet: Sheet,
    items: Sequence[int],
    level: Level,
    panel: Panel | None,
    minimums: Mapping[str, float] | None = None,
) -> GroupAgreement:
    paired = [i for i in items if len(sheet.raters) - sheet.rows[i].count(None) >= 2]
    rows, clusters = [sheet.rows[i] for i in paired], [sheet.clusters[i] for i in paired]
    if len(sheet.raters) == 2:
        agreement = rate([a == b for a, b in rows], clusters=clusters)
        kappa = cohen_kappa([a for a, _ in rows], [b for _, b in rows], clusters=clusters)
    else:
        agreement = people_agreement(rows, clusters=clusters).agreement
        kappa = fleiss_kappa(rows, clusters=clusters)
    among = GroupAgreement(
        n=len(rows),
        raters=tuple(name for i, name in enumerate(sheet.raters) if any(row[i] is not None for row in rows)),
        agreement=agreement,
        kappa=kappa,
        alpha=krippendorff_alpha(rows, level=level, clusters=clusters),
        skew=_skew(rows, agreement, kappa),
    )
    return among.model_copy(update=panel.compare(items, minimums)) if panel else among


def _skew(rows: Sequence[Sequence[Rating]], agreement: Estimate, kappa: Estimate) -> str | None:
    if not reaches(agreement.value, _HIGH_AGREEMENT) or reaches(kappa.value, Thresholds().kappa):
        return None
    given = Counter(rating for row in rows for rating in row if rating is not None)
    [(commonest, times)] = given.most_common(1)
    if times < _SKEWED * given.total():
        return None
    name = quoted(commonest) if isinstance(commonest, str) else f"{commonest:g}"
    return (
        f"Agreement is high but κ is {'undefined' if kappa.value is None else 'low'} because the ratings are "
        f"skewed: {times:,} of {given.total():,} ratings are {name}, so raters would mostly agree by chance. "
        f"To find out whether they also agree on the rare cases, rate more items that are not {name}."
    )
