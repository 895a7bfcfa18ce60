"""The result of `agree`."""

from dataclasses import replace

from evalkit._agree.agreement import Agreement, GroupAgreement
from evalkit._agree.people import JudgeAgreement, Minimum
from evalkit._rendering import people
from evalkit._rendering.blocks import Banner, Block, Bullets, Folded, Heading, Listing, Text, Tone, view
from evalkit._rendering.intervals import Band, intervals
from evalkit._rendering.numbers import interval, number
from evalkit._rendering.tables import RATES, Table, limit, listing
from evalkit._scales import PASS_FAIL, Point
from evalkit._study.statistics import Confusion
from evalkit._study.thresholds import Thresholds
from evalkit._values.wording import count, some

_PEOPLE = "people, with each other"
_MOST_MISSES = 20
_KAPPA = (
    "κ and α measure agreement beyond what chance would give: 1 is perfect, and 0 is no better than chance. "
    f"A κ of at least {Thresholds().kappa:g} with an α of at least {Thresholds().alpha:g} is usually taken "
    "as good enough."
)
_NEXT = (
    "This comparison records nothing, and approves no judge for a gate. For that, run `evalkit init DIR "
    "--table FILE --people COLUMNS --judges COLUMNS`."
)
# What the columns mean, by a statistic that only their scale has.
_COLUMNS = {
    "sensitivity": "Sensitivity is the share of the people's passes that a judge also passes. Specificity "
    "is the share of the people's fails that it also fails, so a low specificity lets bad outputs through.",
    "exact": "Exact is how often a judge gives the very rating that the people gave. Bias is how many steps "
    "higher it rates on average. Spearman is how alike it ranks the items, from −1 to 1.",
    "recall": "Of the items that the people put in a category, recall is the share that a judge finds.",
}


@view.register
def _agreement(result: Agreement) -> list[Block]:
    notes = [*(f"{name}: {group.skew}" for name, group in result.by.items() if group.skew), *result.notes]
    blocks = _against_people(result) if result.judges else _among_raters(result)
    columns = (
        text for name, text in _COLUMNS.items() if any(getattr(j, name) for j in result.judges.values())
    )
    return [
        *blocks,
        Heading("How to read this"),
        Bullets([_KAPPA, *columns, *notes, *[_NEXT] * bool(result.judges)]),
    ]


def _among_raters(result: Agreement) -> list[Block]:
    pair = result.agreement.k is not None
    names = ["Agreement", "Cohen's κ" if pair else "Fleiss' κ", f"Krippendorff's α ({result.level})"]
    share = number(result.agreement.value or 0, percent=True)
    items = count(result.n, "item")
    blocks: list[Block] = [
        Banner(
            f"{' and '.join(result.raters)} agree on {share} of {items}."
            if pair
            else f"Pairs of raters agree {share} of the time on {items}.",
            detail="" if pair else f"Raters: {some(result.raters, 12)}.",
        ),
        Listing(["Statistic", "Estimate [95% interval]"], [*zip(names, _cells(result), strict=True)]),
    ]
    if result.skew:
        blocks.append(Text(result.skew))
    if result.by:
        rows = [[name, f"{group.n:,}", *_cells(group)] for name, group in result.by.items()]
        blocks.append(Listing(["Group", "Items", "Agreement", "κ", "α"], rows))
    return [*blocks, _alphas(result)] if len(result.by) > 1 else blocks


def _cells(group: GroupAgreement) -> list[str]:
    return [interval(group.agreement, percent=True), interval(group.kappa), interval(group.alpha)]


def _alphas(result: Agreement) -> Block:
    def row(name: str, group: GroupAgreement) -> Band:
        judges = {judge: found.alpha for judge, found in group.judges.items()}
        return Band(name, {_PEOPLE if judges else "": group.alpha} | judges)

    return intervals(
        "α with its 95% interval",
        [row("All items", result)],
        [row(*named) for named in result.by.items()],
        axis="Krippendorff's α with its 95% interval",
        plural="groups",
    )


def _against_people(result: Agreement) -> list[Block]:
    name, best = max(result.judges.items(), key=lambda pair: pair[1].agreement.value or 0)
    text = "No judge rated any item that the people labelled, so there is nothing to compare."
    if best.agreement.value is not None:
        text = (
            f"{name}{', the best of these judges,' * (len(result.judges) > 1)} agrees with the people on "
            f"{number(best.agreement.value, percent=True)} of {count(best.n, 'item')}."
        )
    if isinstance(errors := best.confusion, Confusion) and errors.fp + errors.fn:
        text += (
            f" It passes {errors.fp:,} of the {errors.fp + errors.tn:,} that they fail, and fails "
            f"{errors.fn:,} of the {errors.fn + errors.tp:,} that they pass."
        )
    tied = f"Not counted: {count(result.ties, 'item')} on which the people were tied. " * bool(result.ties)
    ceiling = people.ceiling(result.ceiling) if result.ceiling and result.n else ""
    banner = Banner(text, detail=(tied + ceiling).strip())
    blocks: list[Block] = [*_minimums(result), banner, _alphas(result), *_judges(result)]
    for group, found in result.by.items():
        blocks += [Heading(group), *_judges(found, folded=True)]
    return [*blocks, *(_misses(name, judge) for name, judge in result.judges.items() if judge.misses)]


def _minimums(result: Agreement) -> list[Block]:
    rows: Table = [
        {
            "judge": name,
            "statistic": one.statistic,
            "estimate": "undefined" if one.value is None else _beside(one),
        }
        | {
            "minimum": limit(one.minimum, percent=one.statistic in RATES),
            "result": "pass" if one.passed else "fail",
        }
        for name, judge in result.judges.items()
        for one in judge.minimums
    ]
    banner = Banner("Every judge reaches the minimums that you gave with --min.", Tone.GOOD)
    if short := {row["judge"] for row in rows if row["result"] == "fail"}:
        banner = Banner(f"{some(short)} did not reach the minimums that you gave with --min.", Tone.BAD)
    detail = "Each estimate is for all items together. An item that a judge left blank counts as wrong."
    return [replace(banner, detail=detail), *listing(rows)] if rows else []


def _beside(one: Minimum) -> str:
    return number(one.value or 0, percent=one.statistic in RATES, threshold=one.minimum)


def _misses(name: str, judge: JudgeAgreement) -> Block:
    def word(point: Point | None) -> str:
        return (
            "(blank)" if point is None else PASS_FAIL.word(point) if isinstance(point, bool) else str(point)
        )

    rows: Table = [
        {"task_id": miss.task_id, "group": miss.family, "people": word(miss.gold), "judge": word(miss.label)}
        for miss in judge.misses[:_MOST_MISSES]
    ]
    rest = " (--json lists them all)" * (len(judge.misses) > _MOST_MISSES)
    title = f"{name} differs from the people on {count(len(judge.misses), 'item')}{rest}"
    return Folded(title, listing(rows, len(judge.misses)))


def _judges(group: GroupAgreement, *, folded: bool = False) -> list[Block]:
    rows: Table = [
        {"rater": name, "items": j.n, "agreement": j.agreement, "kappa": j.kappa, "alpha": j.alpha}
        for name, j in group.judges.items()
    ]
    if (own := group.ceiling) and group.n:
        rows.append({"rater": _PEOPLE, "items": group.n, "agreement": own.agreement, "alpha": own.alpha})
    further: Table = [
        {"judge": name, "exact": j.exact, "bias_in_steps": j.bias, "spearman": j.spearman}
        | {"sensitivity": j.sensitivity, "specificity": j.specificity}
        for name, j in group.judges.items()
        if not j.recall
    ]
    missed = (said for name, j in group.judges.items() for said in people.hardly_found(name, j.recall))
    confusions = [_confusion(name, judge) for name, judge in group.judges.items()]
    return [
        *listing(rows),
        *(listing(further) if further else []),
        Bullets([*missed, *(_alt_test(name, judge) for name, judge in group.judges.items())]),
        *([Text(group.skew)] if group.skew and not folded else []),
        *([Folded("Each judge's answers against the people's", confusions)] if folded else confusions),
    ]


def _alt_test(name: str, judge: JudgeAgreement) -> str:
    test, said = judge.alt_test, people.alt_test(name, judge.alt_test, judge.alpha)
    if test.winning_rate is None:
        return said
    return (
        f"{said} The test leaves out each person in turn, and asks whether the judge matches the others "
        f"nearly as well as that person does, allowing it to do worse on {test.epsilon:.0%} of items "
        f"(--epsilon). That holds for {round(test.winning_rate * test.annotators)} of the {test.annotators} "
        f"people; at least half are needed. The judge does as well as a person on "
        f"{test.advantage:.0%} of items."
    )


def _confusion(name: str, judge: JudgeAgreement) -> Listing:
    counts = judge.confusion
    if isinstance(counts, Confusion):
        counts = {
            "pass": {"pass": counts.tp, "fail": counts.fn},
            "fail": {"pass": counts.fp, "fail": counts.tn},
        }
    rows = [[f"People say {gold}", *(f"{n:,}" for n in row.values())] for gold, row in counts.items()]
    for row, recall in zip(rows, (judge.recall or {}).values(), strict=False):
        row.append(interval(recall) if recall.n else "")
    return Listing([f"{name} says", *counts, *["Recall"] * bool(judge.recall)], rows)
