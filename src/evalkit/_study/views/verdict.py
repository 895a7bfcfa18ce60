"""The first screen of a calibration's report: the verdict, why, on which labels, and the next command."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from evalkit._ledger.views import where
from evalkit._rendering import people
from evalkit._rendering.blocks import Absent, Banner, Block, Bullets, Heading, Listing, Plot, Tone, view
from evalkit._rendering.tables import listing, marked
from evalkit._study.calibration.judge_result import JudgeResult, Role
from evalkit._study.calibration.result import Calibration, CriterionResult, Gold
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.rounds import title
from evalkit._study.views import figures, pictures, rounds, tables
from evalkit._study.views.advice import first_step, next_steps
from evalkit._study.views.remarks import CORRECTED, remarks, thin, why
from evalkit._values.wording import count, some

_OBSTACLES = {
    Reason.PROTOCOL_CHANGED: "the study's protocol was edited after it was registered",
    Reason.EVIDENCE_CHANGED: "stored items or labels were edited or removed",
    Reason.LABELS_INCOMPLETE: "more labels are needed",
    Reason.DISAGREEMENTS_UNRESOLVED: "the annotators' disagreements have not been resolved",
    Reason.SINGLE_CLASS_GOLD: "every item has the same label",
    Reason.GRADING_FAILED: "verdicts are missing",
}
_GATE = "be used in a CI gate"


@view.register
def _(result: Calibration) -> list[Block]:
    limits = [Heading("Limitations"), *limitations(result)] if result.shows_statistics else []
    return [*verdict(result), *limits, Heading("What next"), *next_steps(result), *where(result)]


def headline(result: Calibration) -> list[Block]:
    said = why(result)
    return [_banner(result), *([Bullets(said)] if said else []), Listing((), [*_facts(result)])]


def first_screen(result: Calibration) -> list[Block]:
    return [*headline(result), *first_step(result), *rounds.history(result)]


def verdict(result: Calibration, *, on_a_page: bool = False) -> list[Block]:
    """A terminal shows its last lines, and a page its first, so only a page has a next step up here."""
    blocks = first_screen(result) if on_a_page else [*headline(result), *rounds.history(result)]
    drawn = (pictures.agreement(part, name) for name, part in result.worst_first.items())
    blocks += [plot for plot in drawn if isinstance(plot, Plot)]
    if rows := tables.judges(result):
        blocks += listing(rows)
    if rows := tables.disputed(result):
        blocks += [Heading("Items on which the labels and the verifier disagree"), *listing(rows, most=20)]
    return [*blocks, *remarks(result)]


def limitations(result: Calibration) -> list[Block]:
    """One that holds for only some of the criteria names them."""
    holds_on: dict[str, list[str]] = {text: [] for text in result.limitations}
    for name, part in result.criteria.items():
        for text in part.limitations:
            holds_on.setdefault(text, []).append(name)
    texts = [
        f"On {', '.join(names)}: {text}" if 0 < len(names) < len(result.criteria) else text
        for text, names in holds_on.items()
    ]
    return [Bullets(texts) if texts else Absent("None is declared.")]


def _banner(result: Calibration) -> Banner:
    parts, tone = result.by_criterion, marked(result.outcome).tone
    if result.outcome is Outcome.VOID and not result.shows_statistics:
        causes = " and ".join(_OBSTACLES[reason] for reason in result.reasons)
        detail = (
            f"This calibration is void ({', '.join(result.reasons)}): it neither passes nor fails a judge."
        )
        return Banner(f"No judge was measured, because {causes}.", tone, detail)
    if result.outcome is Outcome.STOP_THE_LINE:
        return Banner(
            "No judge was measured, because the labels and the verifier disagree.",
            tone,
            "The verifier is the study's independent check on its labels. Until you find out which of the "
            "two is wrong, no judge graduates (stop_the_line, verifier_kappa).",
        )
    fates, judges = defaultdict(list), [j for part in parts.values() for j in part.judges.values()]
    for criterion, part in result.worst_first.items():
        for name, judge in part.foremost:
            fates[_fate(judge, part)].append(f"{name} (on {criterion})" if criterion else name)
            if tone is Tone.GOOD and (judge.was_revoked or _caveat(judge, part)):
                tone = Tone.WARN
    text = ". ".join(f"{_named(names)} {fate}" for fate, names in fates.items())
    detail = "A judge graduates when it agrees with the labels well enough to reach every threshold."
    if result.is_recheck:
        detail = (
            "A recheck asks a judge again about the items that it graduated on, to see if it has changed."
        )
    elif unclear := [name for name, part in parts.items() if part.people_are_the_limit]:
        on = f" on {_quoted(result.criteria.keys() & unclear)}" * bool(result.criteria)
        text = f"The people who labelled the items disagree with each other, and no judge graduated{on}"
    elif result.criteria and not any(judge.was_revoked or judge.role is Role.WATCHED for judge in judges):
        text = _of_criteria(result)
    elif result.outcome is Outcome.UNDECIDED:
        text = f"Undecided. {text}"
    return Banner(f"{text}.", tone, detail)


def _named(judges: list[str]) -> str:
    *others, last = judges
    if len(others) > 2:
        return f"{len(judges):,} judges"
    return f"The judges {', '.join(others)} and {last}" if others else f"The judge {last}"


def _of_criteria(result: Calibration) -> str:
    first, *others = {name for part in result.criteria.values() for name in part.judges}
    who = "A judge" if others else f"The judge {first}"
    passed = [name for name, part in result.criteria.items() if part.outcome is Outcome.GRADUATED]
    rest = _quoted(result.criteria.keys() - passed)
    if result.outcome is Outcome.GRADUATED:
        return f"{who} graduated on every criterion: {_quoted(passed)}"
    if result.awaits_criteria:
        return f"{who} graduated on {_quoted(passed)}, but the study's other criteria have no judge yet"
    if result.outcome is Outcome.UNDECIDED:
        return f"Undecided. More labelled items are needed to decide on {rest}"
    text = f"No judge graduated on {rest}" if others else f"{who} did not graduate on {rest}"
    return text + f", but {'a judge' if others else 'it'} did on {_quoted(passed)}" * bool(passed)


def _fate(judge: JudgeResult, part: CriterionResult) -> str:
    """What follows the name of one judge, or the names of several."""
    if judge.outcome is Outcome.UNDECIDED:
        return "cannot be passed or failed until more items are labelled"
    if not judge.is_decided:
        return "could not be measured"
    if judge.role is Role.INFORMED:
        return f"failed earlier, and still may not {_GATE}"
    if judge.was_revoked:
        worse = {Reason.FELL_BELOW_FLOOR, Reason.JUDGE_DRIFTED} & {*judge.reasons}
        return "got worse, and " * bool(worse) + f"may no longer {_GATE}"
    model = f" with the new model {judge.identity.model}" if judge.replaces else ""
    if judge.outcome is Outcome.NOT_GRADUATED:
        return f"did not graduate{model}, and may not {_GATE}"
    if judge.recheck:
        return f"showed no drift, and may still {_GATE}"
    if judge.role is Role.WATCHED:
        how = "dipped on new items, perhaps by chance" if judge.watch else "held up on new items"
        return f"{how}, and may still {_GATE}"
    return f"graduated{model}, {_caveat(judge, part) or 'and may ' + _GATE}"


def _caveat(judge: JudgeResult, part: CriterionResult) -> str | None:
    """What keeps a graduation from being a plain yes."""
    if judge.outcome is not Outcome.GRADUATED:
        return None
    warnings = {
        "on only thin evidence": thin(judge, part),
        "on labels made by models": judge.role is Role.DECIDED and part.gold and part.gold.kind == "ai",
        "in a test that may flatter it": judge.post_hoc,
    }
    if found := [text for text, applies in warnings.items() if applies]:
        effect = (
            "a gate will warn" if judge.post_hoc or thin(judge, part) else "a suite must opt in to use it"
        )
        return f"but {' and '.join(found)}, so {effect}"
    missed = people.mostly_missed(judge.recall)
    return f"and may {_GATE}, but it misses the category {_quoted(missed)}" if missed else None


def _quoted(names: Iterable[str]) -> str:
    return some(f'"{name}"' for name in names)


def _facts(result: Calibration) -> Iterator[list[str]]:
    if not result.criteria:
        yield ["Question", f"{result.question} (study {result.study})"]
    golds = {name: part.gold for name, part in result.by_criterion.items() if part.gold}
    if golds:
        yield ["Labels", _labels(result, golds)]
        yield from (["Pool", text] for text in figures.of_pool(result))
        yield ["κ and α", CORRECTED]
    else:
        yield [
            "Labels",
            f"Not used, as nothing was measured. Annotators: {some(result.provenance.annotators)}.",
        ]
    if result.unchanged:
        yield [
            "Not new",
            f"Nothing has changed since the calibration of {result.at:%Y-%m-%d %H:%M} UTC, shown here.",
        ]


def _labels(result: Calibration, golds: dict[str | None, Gold]) -> str:
    alike = defaultdict(list)
    for name, gold in golds.items():
        who = "People" if gold.kind == "human" else "Models, not people," if not gold.audited else "Models"
        checked = f", and a person checked {gold.audited:,}" * (0 < gold.audited < gold.n)
        where = f" in {title(result.round)}" * bool(result.round and not result.is_recheck)
        counts = gold.counts or {"pass": gold.passes or 0, "fail": gold.n - (gold.passes or 0)}
        shares = ", ".join(f"{point}: {n:,}" for point, n in counts.items())
        said = f"{who} labelled {count(gold.n, 'item')}{where}{f' ({shares})' * (len(golds) == 1)}{checked}"
        alike[said].append(name or "")
    texts = [f"{said}{f' on {some(names)}' * bool(result.criteria)}." for said, names in alike.items()]
    texts.append("Judges are measured against these final labels, also called gold.")
    if pool := next((part.pool for part in result.by_criterion.values() if part.pool), None):
        texts.append(f"The items were drawn from a pool of {pool.n:,}.")
    if result.split and result.split.dev and not result.round:
        texts.append(f"Another {count(result.split.dev, 'item')}, kept for trying judges, did not count.")
    return " ".join(texts)
