"""The verdicts that come by `--verdicts`, laid out by check and slot."""

from collections.abc import Sequence

from evalkit._judges.recorded import Given, given_verdicts, judge_columns
from evalkit._ledger import Ledger
from evalkit._readers import Table
from evalkit._readers.columns import fold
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
        for table in submission.verdicts:
            columns = judge_columns(table, judge.scale, names)
            if judge.name in columns:
                judge.found["own_column"] = True
            elif None in columns and not (table.tool or table.maps("label")):
                _refuse_peoples_labels(ledger, judge, table)
        given = given_verdicts(
            submission.verdicts, "case_id", places, names, scale=judge.scale, criterion=criterion, key=keys
        )
        if not given:
            raise BadInputError(
                f'The suite grades the criterion "{criterion}", and --verdicts has no verdict on it. Check '
                "the file's `criterion` column."
                if criterion
                else f"--verdicts has no verdict of the judge {judge.name}. Fill in its column."
            )
        if judge.name not in given:
            raise BadInputError(
                f'The verdicts are by {some(given)}, but the suite\'s judge is "{judge.name}". Give that '
                "judge's verdicts, or correct its name in the file."
            )
        for slot, output in enumerate(submission.outputs):
            key = suite.cases[slot // trials].case_id, submission.numbers[slot] if trials > 1 else None
            if output is not None and (entry := given[judge.name].get(key)):
                entry.check_output(output)
                found[judge.check.name][slot] = entry
    return found


def _refuse_peoples_labels(ledger: Ledger, judge: SuiteJudge, table: Table) -> None:
    """A `label` column that names no judge holds verdicts, unless the workspace suggests otherwise."""
    if judge.name in (named := table.words("judge")) or None not in named:
        return
    people = judge.study.protocol.annotators if judge.study and judge.study.registrations else ()
    pins = (pin for pins in standing_pins(ledger, judge.suite.suite).values() for pin in pins)
    if "label" in map(fold, people):
        sign = f'In the study {judge.check.settings.study}, "label" is a person\'s answers'
    elif any(one.own_column for pin in pins for one in read_measured(ledger, pin.run)._judges):
        sign = "The baseline's verdicts came in a column named after the judge"
    else:
        return
    raise BadInputError(
        f'{table.name} has no verdicts in a column "{judge.name}", which is the suite\'s judge. {sign}, so '
        "this file's \"label\" column was not taken for the judge's verdicts. Add the column "
        f'"{judge.name}"; '
        'or, if "label" does hold them, give --column label=label. Nothing was recorded.'
    )
