"""A calibration's verdict in one sentence, and the first screen of its report."""

from evalkit._ledger.views import where
from evalkit._rendering.blocks import Banner, Block, Bullets, Heading, Plot, Text, Tone, view
from evalkit._rendering.tables import listing, marked
from evalkit._study.calibration.judge_result import JudgeResult, Role
from evalkit._study.calibration.result import Calibration, CriterionResult, Gold
from evalkit._study.calibration.rules import Outcome
from evalkit._study.standing.rules import thinness
from evalkit._study.views import pictures, rounds, tables
from evalkit._study.views.advice import next_steps
from evalkit._study.views.remarks import awaits_criteria, remarks, shortfall
from evalkit._values.wording import count, some


@view.register
def _(result: Calibration) -> list[Block]:
    limits = [Heading("Limitations"), *limitations(result)] if result.shows_statistics else []
    return [*verdict(result), *limits, Heading("What next"), *next_steps(result), *where(result)]


def verdict(result: Calibration) -> list[Block]:
    drawn = [pictures.agreement(part, name) for name, part in result.by_criterion.items()]
    blocks = [*headline(result), *(plot for plot in drawn if isinstance(plot, Plot))]
    if rows := tables.judges(result):
        blocks += listing(rows)
    if rows := tables.disputed(result):
        blocks += [Heading("Disputed items"), *listing(rows, most=20)]
    return [*blocks, *remarks(result)]


def headline(result: Calibration) -> list[Block]:
    blocks: list[Block] = [
        _recheck(result) if result.is_recheck else _overall(result) if result.criteria else _banner(result)
    ]
    if result.criteria and not result.is_recheck:
        found = [(name, part, _banner(part)) for name, part in result.criteria.items()]
        blocks.append(Bullets([f"{b.tone.mark}{name} ({part.question}) {b.text}" for name, part, b in found]))
    else:
        blocks.append(Text(f"Study {result.study} asks: {result.question}"))
    if rounds.has_history(result):
        trends = (rounds.trend(result, name) for name in result.by_criterion)
        blocks += [*rounds.news(result), *(plot for plot in trends if isinstance(plot, Plot))]
    if (split := result.split) and not result.round:
        blocks.append(
            Text(
                f"Only the hold-out counts: {count(split.holdout, 'item')}, beside {split.dev:,} in the dev "
                "share."
            )
        )
    if result.unchanged:
        blocks.append(
            Text(f"Nothing has changed since {result.at:%Y-%m-%d %H:%M} UTC, so this is that record.")
        )
    return blocks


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
    return [Bullets(texts) if texts else Text("None was registered.")]


def _overall(result: Calibration) -> Banner:
    passed = sum(part.outcome is Outcome.GRADUATED for part in result.criteria.values())
    state = {
        Outcome.GRADUATED: "graduated",
        Outcome.NOT_GRADUATED: "did not graduate",
        Outcome.STOP_THE_LINE: "stopped the line",
    }.get(result.outcome, f"is {result.outcome}")
    claims = dict.fromkeys(part.gold.claim for part in result.criteria.values() if part.gold)
    found = f"a judge graduated on {passed} of {count(len(result.criteria), 'criterion', 'criteria')}"
    if awaits_criteria(result):
        found = f"a judge graduated on {some(result.criteria)}, and the other criteria have had none yet"
    detail = f"Any graduate is {'; or '.join(claims)}." if claims else ""
    if stopped := [_banner(part).detail for part in result.criteria.values() if tables.stops(part)]:
        found, detail = "gold and the verifier disagree", stopped[0]
    return Banner(f"Study {result.study} {state}: {found}.", marked(result.outcome).tone, detail)


def _recheck(result: Calibration) -> Banner:
    judges = [entry for part in result.by_criterion.values() for entry in part.judges.items()]
    detail = "A recheck can take a standing away, and never gives one. The statistics are the calibration's."
    if lost := {name for name, judge in judges if judge.outcome is Outcome.NOT_GRADUATED}:
        return Banner(f"After the recheck, {some(lost)} has no standing.", Tone.BAD, detail)
    if unasked := {name for name, judge in judges if judge.outcome is Outcome.VOID}:
        return Banner(f"This recheck is void: {some(unasked)} gave too few verdicts.", Tone.WARN, detail)
    return Banner(f"Asked everything again, {some(dict(judges))} showed no drift.", Tone.GOOD, detail)


def _banner(part: CriterionResult) -> Banner:
    if part.outcome is Outcome.UNDECIDED and all(
        judge.role is Role.DECIDED for judge in part.judges.values()
    ):
        waiting = [name for name, judge in part.judges.items() if judge.outcome is Outcome.UNDECIDED]
        return Banner(
            f"Undecided: it takes more items to tell whether {some(waiting)} can be trusted.",
            Tone.WARN,
            "An undecided judge has no standing, and none of its statistics is shown.",
        )
    if part.gold is None or part.outcome is Outcome.VOID:
        detail = "It shows no statistics and vouches for no judge."
        return Banner(f"This calibration is void ({', '.join(part.reasons)}).", Tone.WARN, detail)
    kind = "human gold" if part.gold.kind == "human" else "AI gold"
    if part.verifier and tables.stops(part):
        return Banner(
            f"Stop the line: the {kind} and the verifier disagree (verifier_kappa).",
            Tone.BAD,
            f"Against {part.verifier.name}, {shortfall(part.verifier.check, part.thresholds)}. No judge "
            "graduates, and every standing that rests on this verifier is revoked until its study is "
            "calibrated again. Find out which of the two is wrong.",
        )
    if part.outcome is Outcome.STOP_THE_LINE:
        return Banner("Not measured, as another criterion stopped the line.", Tone.WARN)
    if any(
        judge.role is not Role.DECIDED or judge.replaces or judge.watch or len(judge.measured_on) > 1
        for judge in part.judges.values()
    ):
        return _later_round(part, f"This round has {kind}. {_size(part.gold)}")
    names = [name for name, judge in part.judges.items() if judge.outcome is Outcome.GRADUATED]
    if not names:
        detail = f"{_size(part.gold)} Any graduate would be {part.gold.claim}."
        return Banner(f"No judge graduated against {kind}.", Tone.BAD, detail)
    others = len(part.judges) - len(names)
    rest = f"; {count(others, 'other judge')} did not" if others else ""
    late = " (post hoc)" * all(part.judges[name].post_hoc for name in names)
    detail = f"{_size(part.gold)} The claim: {part.gold.claim}."
    counts = [judge.distinct for name in names if (judge := part.judges[name]).distinct]
    if thin := counts and thinness(min(counts, key=sum), part.its_scale):
        text = f"{some(names)} graduated{late} against {kind}, but on {thin}{rest}."
        return Banner(text, Tone.WARN, f"{detail} A gate will warn with thin_calibration.")
    return Banner(f"{some(names)} graduated{late} against {kind}{rest}.", Tone.GOOD, detail)


def _later_round(part: CriterionResult, detail: str) -> Banner:
    said = {
        name: _in_a_later_round(judge) + " (post hoc)" * judge.post_hoc
        for name, judge in tables.graduates_first(part)
    }
    fell = any(
        judge.role is Role.WATCHED and judge.outcome is not Outcome.GRADUATED
        for judge in part.judges.values()
    )
    tone = Tone.WARN if fell and part.outcome is Outcome.GRADUATED else marked(part.outcome).tone
    return Banner("; ".join(f"{name} {text}" for name, text in said.items()) + ".", tone, detail)


def _in_a_later_round(judge: JudgeResult) -> str:
    if not judge.is_decided:
        return "needs more items" if judge.outcome is Outcome.UNDECIDED else "could not be measured"
    if judge.role is Role.INFORMED:
        return "failed earlier, and was measured only for information"
    if judge.outcome is Outcome.GRADUATED:
        return (
            "keeps its standing"
            if judge.decided_in
            else "graduated" + " with its new model" * bool(judge.replaces)
        )
    return "has lost its standing" if judge.role is Role.WATCHED else "did not graduate"


def _size(gold: Gold) -> str:
    if gold.passes is not None:
        return f"Gold: {count(gold.n, 'item')}, of which {gold.passes:,} pass."
    return (
        f"Gold: {count(gold.n, 'item')} "
        f"({', '.join(f'{n:,} at {point}' for point, n in gold.counts.items())})."
    )
