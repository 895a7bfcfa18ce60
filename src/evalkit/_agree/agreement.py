"""`agree`: agreement among the raters of any table."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evalkit._agree.people import JudgeAgreement, Panel
from evalkit._agree.ratings import Rating, Sheet, read_sheet
from evalkit._readers import Source
from evalkit._readers.cells import quoted
from evalkit._rendering.result import TableResult
from evalkit._study.thresholds import Thresholds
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
        With `people`, each other rater against their gold: `agreement`, `kappa`, `alpha`, `confusion`
        and `alt_test`, and at the ordinal level `exact`, `bias` and `spearman`.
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

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for name, group in [(None, self), *self.by.items()]:
            figures = {"n", "agreement", "kappa", "alpha"}
            yield (
                {"group": name} | ({"judge": None} if self.judges else {}) | group.model_dump(include=figures)
            )
            for judge, found in group.judges.items():
                yield {"group": name, "judge": judge} | found.model_dump(exclude={"confusion"})


def agree(
    file: Source,
    *,
    raters: Sequence[str] | str | None = None,
    people: Sequence[str] | str | None = None,
    epsilon: float | None = None,
    level: Level = "nominal",
    by: str | None = None,
    cluster: str | None = None,
    columns: Mapping[str, str] | None = None,
    from_tool: str | None = None,
) -> Agreement:
    """Measure agreement in any table of ratings, and judges against people. No workspace is needed.

    Parameters
    ----------
    file
        Ratings, long (task_id, annotator or judge, label) or wide (an id and a column for each rater).
        An empty cell is a missing rating.
    raters
        The raters to compare, if not all.
    people
        The raters whose majority, or at the ordinal level whose median, is gold. Every other is a judge.
    epsilon
        The lead that the alternative-annotator test allows a person over a judge; 0.2 unless given.
    level
        nominal, ordinal, interval or ratio.
    by
        Also report each group in this column, such as each criterion.
    cluster
        The column that marks items which are not independent.
    columns
        The file's own names for columns, as in {"task_id": "uuid"}.
    from_tool
        The file's writer: inspect, promptfoo or label-studio.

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
    if epsilon is not None and not _names(people):
        raise BadInputError("--epsilon is for the test of judges against people. Name those with --people.")
    if _names(people) and level not in ("nominal", "ordinal"):
        raise BadInputError(
            f"--people needs ratings on a scale of points. Give --level ordinal, not {level}."
        )
    sheet = read_sheet(
        file,
        raters=_names(raters) or None,
        people=_names(people),
        level=level,
        by=by,
        cluster=cluster,
        columns=columns,
        tool=from_tool,
    )
    panel = None
    if sheet.people:
        panel = Panel(sheet, ordered=level == "ordinal", epsilon=EPSILON if epsilon is None else epsilon)
        sheet = sheet.of_people()
    groups: dict[str, list[int]] = {}
    for item, group in enumerate(sheet.groups if by else ()):
        groups.setdefault(group or _NO_GROUP, []).append(item)
    whole = _measure(sheet, range(len(sheet.rows)), level, panel)
    notes = [*sheet.notes]
    if (unpaired := len(sheet.rows) - whole.n) and len(sheet.raters) > 1:
        of = " of the people's agreement" * bool(panel)
        notes.append(f"Left out{of}: {count(unpaired, 'item')} with fewer than two ratings.")
    if panel:
        notes += _about_gold(panel, whole)
    elif level != "nominal":
        notes.append(f"Only α uses the {level} scale. Agreement and κ count exact matches.")
    return Agreement(
        **dict(whole),
        level=level,
        by={name: _measure(sheet, groups[name], level, panel) for name in sorted(groups)},
        notes=tuple(notes),
    )


def _names(given: Sequence[str] | str | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given or ()
    return [name.strip() for name in names if name.strip()]


def _about_gold(panel: Panel, whole: GroupAgreement) -> list[str]:
    rule = "median" if panel.ordered else "majority"
    notes = [f"Gold is the people's {rule}. Left out for a tie: {count(whole.ties, 'item')}."]
    if panel.ordered:
        within = "within one step" if panel.tolerance else "when they are equal"
        notes.append(
            f"The scale is taken to have {len(panel.points)} points, from {panel.points[0]} to "
            f"{panel.points[-1]}. Ratings agree {within}, and a judge's κ is quadratic."
        )
    return notes + [
        f"{name} did not rate {count(judge.unrated, 'item')} with gold. Its figures leave those out; "
        "its alternative-annotator test counts them against it."
        for name, judge in whole.judges.items()
        if judge.unrated
    ]


def _measure(sheet: Sheet, items: Sequence[int], level: Level, panel: Panel | None) -> GroupAgreement:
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
    return among.model_copy(update=panel.compare(items)) if panel else among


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
