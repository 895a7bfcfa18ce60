"""What to do about each reason of a gate. A word in capitals in a command is for the reader to fill in."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from evalkit._rendering.blocks import Block, Command, Text
from evalkit._study.standing.rules import Rank
from evalkit._suite.gating.baseline import can_be_pinned
from evalkit._suite.gating.evidence import JudgeEvidence
from evalkit._suite.gating.results import Gate
from evalkit._suite.gating.rules import GateReason, GateVerdict
from evalkit._suite.scoring.outcomes import CaseOutcome

# No baseline, however low, gets a gate past these.
MINIMUMS = frozenset({"below_pass_threshold", "check_below_threshold", "family_below_threshold"})
_DROPS = frozenset({"regression", "inconclusive_regression", "pass_rate_fell"})


class _Step(NamedTuple):
    text: str
    commands: tuple[str, ...]


def _step(text: str, *commands: list[str]) -> _Step:
    return _Step(text, tuple(shlex.join(["evalkit", *words]) for words in commands))


def next_steps(gate: Gate) -> list[Block]:
    """A step that answers several reasons is given once. One that answers only some names them."""
    steps: dict[_Step, list[str]] = defaultdict(list)
    for reason in gate.reasons:
        judges = reason.judges(gate._judges, gate.settings)
        own = [*(_for_a_judge(gate, reason, judge) for judge in judges), *_for_the_suite(gate, reason)]
        for step in dict.fromkeys(own):
            steps[step].append(reason)
    blocks: list[Block] = (
        [Text("Nothing blocks now. Before the override ends:")] if gate.override and not gate._warns else []
    )
    for step, reasons in [*steps.items(), *((step, []) for step in _whatever_the_reasons(gate))]:
        named = f"[{', '.join(reasons)}] " if 0 < len(reasons) < len(gate.reasons) else ""
        blocks += [Text(named + step.text), *map(Command, step.commands)]
    return blocks or [Text("Nothing needs doing: this gate does not block the change.")]


def uncompared(gate: Gate) -> int:
    """How many of the scored cases the baseline lacks."""
    return max(gate.pass_rate.n - gate.baseline.difference.n, 0) if gate.baseline else 0


def _whatever_the_reasons(gate: Gate) -> Iterator[_Step]:
    if uncompared(gate) and gate.verdict is GateVerdict.PASS:
        yield _as_baseline(gate, "To compare the new cases from now on")
    if gate.verdict is GateVerdict.FAIL and not gate.override:
        unjudged = " with its outputs unchecked" * bool(gate.counts[CaseOutcome.SKIPPED])
        yield _step(
            f"To let this change through anyway{unjudged}, someone listed in protocols/admins signs an "
            "override with their private SSH key:",
            ["override", gate.id, "--reason", "WHY", "--key", "KEY"],
        )


def _for_the_suite(gate: Gate, reason: str) -> Iterator[_Step]:
    if reason in MINIMUMS | _DROPS | {"scoring_errors", "tolerated_errors"}:
        yield _step(
            "See why each case did not pass, fix the cause, and run the gate again. OUTPUTS is the file of "
            f"outputs that this gate was given{_their_verdicts(gate)}:",
            [*_run(gate, "OUTPUTS"), "--explain"],
        )
    may_be_baseline = can_be_pinned(gate) and MINIMUMS.isdisjoint(gate.reasons)
    if reason in _DROPS and may_be_baseline:
        yield _as_baseline(gate, "Or, if the worse results are acceptable", worse=True)
    elif reason == "no_baseline" and may_be_baseline and gate.verdict is not GateVerdict.FAIL:
        yield _as_baseline(gate, "If these outputs are the standard to keep")
    elif reason == "no_baseline":
        yield _step(
            "Once a gate passes with every case scored, make it the baseline:", ["baseline", "ITS_ID"]
        )
    elif reason in ("baseline_unusable", "baseline_outdated"):
        if not (gate.baseline or gate.baseline_judges):
            yield _step(
                f"In case {gate.subject} is misspelt, see which subjects have a baseline:", ["status"]
            )
        yield _step(
            "Make a new baseline from outputs that you trust, such as your main branch's, and commit "
            f"reports/. RUN_ID is the id that the first command prints{_their_verdicts(gate)}:",
            _run(gate, "TRUSTED_OUTPUTS"),
            ["baseline", "RUN_ID"],
        )
    elif reason == "baseline_forked" and gate.baseline:
        runs = (["baseline", run] for run in (gate.baseline.id, *gate.baseline.rivals))
        yield _step("Choose the baseline to keep with one of these commands, and commit reports/:", *runs)
    elif reason == "suite_forked":
        text = "Merge the files of cases that the two branches published into one, CASES, and publish that:"
        yield _step(text, ["publish", gate.suite, "CASES"])
    elif reason == "rules_weakened":
        yield _step(
            f"If the changes were not meant, undo them. The suite's settings are in {_file(gate)}, and its "
            "judges in protocols/judges.toml. Then publish again, with CASES as the file of its cases:",
            ["publish", gate.suite, "CASES"],
        )
    elif reason == "ai_gold_not_accepted":
        yield _setting(gate, "Or, to rely on the models' labels, set accept_ai_gold = true", weakens=True)
    elif reason == "budget_blocked":
        enough = math.ceil(100 * sum(judge.worst_case_usd or 0 for judge in gate._judges)) / 100
        yield _setting(gate, f"Set budget_usd = {enough:g} or more", weakens=True)


def _for_a_judge(gate: Gate, reason: GateReason, judge: JudgeEvidence) -> _Step:
    name, study = judge.name, str(judge.study)
    verdicts = ["--verdicts", "VERDICTS"] * judge.recorded
    criterion = ["--criterion", judge.criterion] if judge.criterion else []
    calibrate = ["calibrate", study, "--judge", name, *criterion, *verdicts]
    new_round = (
        ["pack", study, "POOL", "--sample", "100", "--round", "NEW_NAME", *verdicts],
        ["label", study],
    )
    pool = (
        "POOL is a file of recent outputs"
        + ". Run your judge on POOL, and save its verdicts as VERDICTS" * judge.recorded
    )

    def new_study(purpose: str) -> _Step:
        return _step(
            f"{purpose}: copy protocols/{study}.toml to protocols/NEW_STUDY.toml and register it. `evalkit "
            f"status` then leads you through labelling and calibrating. Last, name the new study in "
            f"{_file(gate)}, and publish the suite.",
            ["register", "NEW_STUDY"],
        )

    match str(reason):
        case "judge_uncalibrated" if judge.criteria_to_choose:
            return _setting(gate, f'Name the criterion, as in criterion = "{judge.criteria_to_choose[0]}",')
        case "judge_uncalibrated" if not judge.study:
            return _setting(
                gate,
                "Name a study that this judge has passed (`evalkit status` lists them), as in study = "
                '"NAME",',
            )
        case "judge_unwatched" | "round_in_progress" if judge.round_in_progress:
            text = "Finish labelling, then measure the judge on the new items:"
            return _step(text, new_round[1], calibrate)
        case "judge_uncalibrated" | "judge_unwatched":
            return _step("Measure the judge against the study's labels, and commit reports/:", calibrate)
        case "judge_below_target" if judge.labels_in_doubt:
            text = "Correct the labels or the verifier. The calibration that found the dispute says how:"
            return _step(text, ["show", str(judge.revoked_by)])
        case "judge_below_target" if judge.standing is Rank.UNDECIDED:
            return _step("Label more items, and calibrate again. This says how many, and how:", ["status"])
        case "judge_below_target":
            return _step(
                f"Improve the {judge._judge}, with a better rubric or model, and record "
                f"{'a new `version`' if judge.recorded else 'the change'} in protocols/judges.toml. Test the "
                "new version on newly labelled items. Once the first command has drawn those, `evalkit try` "
                f"shows the judge's mistakes on the old items. {pool}:",
                *new_round,
                calibrate,
            )
        case "judge_failed_elsewhere" | "rubric_amended":
            return _step(f"Test the judge on newly labelled items. {pool}:", *new_round, calibrate)
        case "calibration_expired" if (judge.days_since_checked or 0) < 0:
            return _step("Correct this machine's clock, or if it is right, run the gate after that date.")
        case "calibration_expired" if judge.recorded:
            return new_study(
                "This judge's verdicts come from a file, so evalkit cannot ask it again. Test it on new items"
            )
        case "judge_drifted" | "calibration_expired" | "judge_data_changed":
            return _step(
                "Ask the judge about all of the study's items again, and commit reports/. If it passes this "
                "recheck, run the gate again. If it fails, a new version of the judge must be calibrated:",
                [*calibrate, "--recheck"],
            )
        case "drift_unchecked" if judge.drift and judge.drift.faults:
            return _step("Check that the judge's server is up, and run the gate again.")
        case "drift_unchecked":
            return _setting(gate, f"Set drift_items = {max(20, 2 * (gate.settings.drift_items or 0))}")
        case "ai_gold_not_accepted" | "ai_gold":
            return _step(
                f"{'Optional: to' if str(reason) == 'ai_gold' else 'To'} check the models' labels, have a "
                f"person who is an annotator in protocols/{study}.toml label those items:",
                ["audit", study, "--spot-check", str(judge.study_items or judge.n)],
            )
        case "no_judge_credential":
            return _step(
                "Set that variable to the judge's API key (in CI, as a secret), and run the gate again."
            )
        case "judge_view_differs":
            places = {"input": "`input` to the cases", "reference": "`expected` to the cases"}
            columns = " and ".join(places.get(part, f"`{part}` to the outputs") for part in judge.view_lacks)
            publish = [["publish", gate.suite, "CASES"]] * bool(places.keys() & {*judge.view_lacks})
            return _step(
                f"Add the column {columns}, and "
                f"{'publish their file, CASES:' if publish else 'run the gate again.'}",
                *publish,
            )
        case "judge_model_changed":
            return _step(
                f"Give the {judge._judge} a new `version` in protocols/judges.toml, and measure the new "
                "model against the labels that the study already has:",
                calibrate,
            )
        case "gold_incomplete":
            text = "Resolve the disagreements with the first command, and add missing labels with the second:"
            return _step(text, ["audit", study], ["label", study])
        case "post_hoc_calibration":
            return new_study("Test the judge on items that it has never been tried on, in a new study")
        case "thin_calibration":
            return new_study("Test the judge on about 100 new items, good and bad, in a new study")
        case "family_not_calibrated":
            return new_study("If those cases are unlike the study's items, test the judge on such cases too")
        case "alpha_not_gated":
            return new_study(
                "To hold the judge to α too, test it in a new study with the α thresholds switched on"
            )
        case "verdicts_unbound":
            return _step(
                "Add a column `output` to the verdicts file, with the text that each verdict is about."
            )
    raise NotImplementedError(reason)


def _run(gate: Gate, outputs: str) -> list[str]:
    kind = ["--subject-kind", gate.subject_kind] * (gate.subject_kind != "agent")
    verdicts = ["--verdicts", "VERDICTS"] * any(judge.recorded for judge in gate._judges)
    return ["run", gate.suite, outputs, "--subject", gate.subject, *kind, *verdicts]


def _their_verdicts(gate: Gate) -> str:
    return ", and VERDICTS has the judge's verdicts on the outputs" * any(j.recorded for j in gate._judges)


def _as_baseline(gate: Gate, when: str, *, worse: bool = False) -> _Step:
    text = f"{when}, make this gate the baseline, and commit reports/{_needs_an_override(gate) * worse}:"
    return _step(text, ["baseline", gate.id])


def _setting(gate: Gate, change: str, *, weakens: bool = False) -> _Step:
    text = f"{change} in {_file(gate)}, and publish the suite{_needs_an_override(gate) * weakens}:"
    return _step(text, ["publish", gate.suite])


def _needs_an_override(gate: Gate) -> str:
    return " (under --base, an admin must then approve that with an override)" if gate.base else ""


def _file(gate: Gate) -> str:
    return f"protocols/suites/{gate.suite}.toml"
