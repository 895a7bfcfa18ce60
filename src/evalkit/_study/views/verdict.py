"""A calibration's verdict in words: the first screen of its report."""

from evalkit._study.calibration.result import Calibration, JudgeResult, PostHoc
from evalkit._study.calibration.rules import Check, Outcome
from evalkit._views.blocks import Banner, Block, Bullets, Heading, Listing, Rows, Text, Tone, view
from evalkit._views.numbers import interval, number
from evalkit._views.records import cost as cost
from evalkit._views.records import where as where
from evalkit._views.tables import NAMES, RATES, limit, marked
from evalkit._wording import count, some

_POST_HOC = {
    PostHoc.IDENTITY_NOT_REGISTERED: "this identity was not registered",
    PostHoc.GOLD_CHANGED: "gold changed after the judges' results could be seen",
    PostHoc.ITEMS_USED_BEFORE: "another study was already calibrated on these items",
}


@view.register
def _(result: Calibration) -> list[Block]:
    limitations: list[Block] = [Heading("Limitations"), Bullets(result.limitations)] if result.gold else []
    return [*verdict(result), *limitations, *where(result)]


def verdict(result: Calibration) -> list[Block]:
    blocks: list[Block] = [_banner(result), Text(f"Study {result.study} asks: {result.question}")]
    if result.details:
        return [*blocks, Bullets(result.details)]
    if result.outcome is Outcome.STOP_THE_LINE:
        return blocks
    judges = sorted(result.judges.items(), key=lambda entry: entry[1].outcome is not Outcome.GRADUATED)
    if result.gold:
        rows: Rows = [[name, marked(judge.outcome), *_headline(judge)] for name, judge in judges]
        blocks.append(
            Listing(["Judge", "Outcome", "Agreement [95% interval]", "Cohen's κ", "Krippendorff's α"], rows)
        )
    return [*blocks, Bullets([_why(name, judge, result) for name, judge in judges])]


def _banner(result: Calibration) -> Banner:
    if result.gold is None:
        reasons = ", ".join(result.reasons)
        return Banner(
            f"This calibration is void ({reasons}).",
            Tone.WARN,
            "It shows no statistics and vouches for no judge.",
        )
    kind = "human gold" if result.gold.kind == "human" else "AI gold"
    if result.verifier and result.outcome is Outcome.STOP_THE_LINE:
        return Banner(
            f"Stop the line: the {kind} and the verifier disagree (verifier_kappa).",
            Tone.BAD,
            f"Against {result.verifier.name}, {_shortfall(result.verifier.check, result)}. No judge "
            "graduates, and every standing that rests on this verifier is revoked until its study is "
            "calibrated again. Find out which of the two is wrong.",
        )
    names = [name for name, judge in result.judges.items() if judge.outcome is Outcome.GRADUATED]
    claim = f"Gold: {count(result.gold.n, 'item')}, of which {result.gold.passes:,} pass."
    if not names:
        return Banner(
            f"No judge graduated against {kind}.",
            Tone.BAD,
            f"{claim} Any graduate would be {result.gold.claim}.",
        )
    others = len(result.judges) - len(names)
    rest = f"; {count(others, 'other judge')} did not" if others else ""
    return Banner(
        f"{some(names)} graduated against {kind}{rest}.",
        Tone.GOOD,
        f"{claim} The claim: {result.gold.claim}.",
    )


def _headline(judge: JudgeResult) -> list[str]:
    limits: dict[str, float] = {
        check.statistic: check.threshold for check in judge.checks if check.family is None
    }
    found = {"agreement": judge.agreement, "kappa": judge.kappa, "alpha": judge.alpha}
    return [interval(e, threshold=limits.get(name)) if e else "–" for name, e in found.items()]


def _shortfall(check: Check, result: Calibration) -> str:
    bound = result.thresholds.decide_on == "lower_bound"
    name = "the lower bound of " * bound + NAMES.get(check.statistic, check.statistic)
    value, percent = check.estimate.low if bound else check.estimate.value, check.statistic in RATES
    if value is None:
        return f"{name} is undefined"
    shown = number(value, percent=percent, threshold=check.threshold)
    return f"{name} is {shown}, under {limit(check.threshold, percent=percent)}"


def _why(name: str, judge: JudgeResult, result: Calibration) -> str:
    if judge.detail:
        return f"{judge.detail} (grading_failed)"
    failed = [check for check in judge.checks if not check.passed]
    causes = [_shortfall(check, result) for check in failed if check.family is None]
    if families := [check.family for check in failed if check.family is not None]:
        causes.append(f"it falls short in {count(len(families), 'family', 'families')} ({some(families)})")
    text = f"{name} did not graduate: {'; '.join(causes)}." if causes else f"{name} passed every check."
    if not judge.settled:
        text += " This is not settled: more labels could change it."
    if judge.judges_itself:
        text += " It is judging itself."
    if judge.post_hoc:
        text += f" Post hoc: {'; '.join(_POST_HOC[reason] for reason in judge.post_hoc_reasons)}."
    if judge.usage.calls or judge.usage.cached:
        text += f" Cost: {cost(judge.usage)}."
    return text
