"""The verdicts that come by `--verdicts`, laid out by check and slot."""

from collections.abc import Sequence

from evalkit._judges.recorded import Given, given_verdicts, judge_columns
from evalkit._ledger import Ledger
from evalkit._readers import Table
from evalkit._suite.gating.baseline import standing_pins
from evalkit._suite.gating.results import read_measured
from evalkit._suite.publishing.judge_keys import judge_of
from evalkit._suite.publishing.publication import Publication
from evalkit._suite.scoring.judge import SuiteJudge
from evalkit._suite.scoring.submission import Submission, trial_numbers
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some


def recorded_verdicts(
    ledger: Ledger, suite: Publication, judges: Sequence[SuiteJudge], submission: Submission
) -> dict[str, dict[int, Given]]:
    """For each check that has a recorded judge, the verdicts by slot."""
    recorded = [judge for judge in judges if not judge.settings.is_live]
    found: dict[str, dict[int, Given]] = {judge.check.name: {} for judge in recorded}
    if not submission.verdicts:
        return found
    if not recorded and not (
        suite.settings.judge and not judge_of(ledger.workspace, suite, suite.settings.judge).is_live
    ):
        raise BadInputError(
            f'--verdicts is for a judge with provider = "recorded", and the suite {suite.suite} has none. '
            "Leave out --verdicts."
        )
    places, trials = {case.case_id: place for place, case in enumerate(suite.cases)}, submission.trials

    def keys(table: Table) -> list[tuple[str, int | None]]:
        numbers = trial_numbers(table, trials) if trials > 1 else [None] * len(table)
        return list(zip(table.ids("case_id"), numbers, strict=True))

    for judge in (judge for judge in recorded if not judge.is_ambiguous):
        names, criterion = sorted({one.name for one in recorded}), judge.check.settings.criterion
        people = judge.study.protocol.people if judge.study and judge.study.registrations else ()
        for table in submission.verdicts:
            columns = judge_columns(table, judge.scale, names, people)
            if judge.name in columns:
                judge.found["own_column"] = True
            elif None in columns and not (table.tool or table.maps("label")):
                _refuse_a_change_of_column(ledger, judge, table)
        given = given_verdicts(
            submission.verdicts,
            "case_id",
            places,
            names,
            scale=judge.scale,
            criterion=criterion,
            key=keys,
            people=people,
        )
        if not given:
            on = f' on the suite\'s criterion "{criterion}"' if criterion else ""
            raise BadInputError(f"--verdicts has no verdicts from the judge {judge.name}{on}. Add them.")
        if judge.name not in given:
            raise BadInputError(
                f"The verdicts are by {some(given)}, says their `judge` column, but the suite's judge is "
                f'called "{judge.name}" in protocols/judges.toml. If they are that judge\'s verdicts, put '
                "that name in the column."
            )
        for slot, output in enumerate(submission.outputs):
            key = suite.cases[slot // trials].case_id, submission.numbers[slot] if trials > 1 else None
            if output is not None and (entry := given[judge.name].get(key)):
                entry.check_output(output)
                found[judge.check.name][slot] = entry
    return found


def _refuse_a_change_of_column(ledger: Ledger, judge: SuiteJudge, table: Table) -> None:
    """Where verdicts have come in the judge's own column, a `label` that names no judge may be anyone's."""
    if judge.name in (named := table.words("judge")) or None not in named:
        return
    pins = (pin for pins in standing_pins(ledger, judge.suite.suite).values() for pin in pins)
    if any(one.own_column for pin in pins for one in read_measured(ledger, pin.run)._judges):
        raise BadInputError(
            f"{table.name} has no verdicts from the judge {judge.name}. The baseline's came in a column "
            'named after the judge, which this file lacks, and its "label" column may hold the labels of '
            'people. Add that column or, if "label" does hold the verdicts, pass --column label=label.'
        )
