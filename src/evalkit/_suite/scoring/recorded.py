"""The verdicts that come by `--verdicts`, laid out by check and slot."""

from collections.abc import Sequence

from evalkit._judges.recorded import Given, given_verdicts
from evalkit._readers import Table
from evalkit._suite.publishing.judge_keys import judge_of
from evalkit._suite.publishing.publication import Publication
from evalkit._suite.scoring.judge import SuiteJudge
from evalkit._suite.scoring.submission import Submission, trial_numbers
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Workspace


def recorded_verdicts(
    workspace: Workspace, suite: Publication, judges: Sequence[SuiteJudge], submission: Submission
) -> dict[str, dict[int, Given]]:
    """For each check that has a recorded judge, the verdicts by slot."""
    recorded = [judge for judge in judges if not judge.settings.is_live]
    found: dict[str, dict[int, Given]] = {judge.check.name: {} for judge in recorded}
    if not submission.verdicts:
        return found
    if not recorded and not (
        suite.settings.judge and not judge_of(workspace, suite, suite.settings.judge).is_live
    ):
        raise BadInputError(f'"{suite.suite}" has no recorded judge, so it takes no --verdicts.')
    places, trials = {case.case_id: place for place, case in enumerate(suite.cases)}, submission.trials

    def keys(table: Table) -> list[tuple[str, int | None]]:
        numbers = trial_numbers(table, trials) if trials > 1 else [None] * len(table)
        return list(zip(table.ids("case_id"), numbers, strict=True))

    for judge in (judge for judge in recorded if not judge.is_ambiguous):
        names, criterion = sorted({one.name for one in recorded}), judge.check.settings.criterion
        given = given_verdicts(
            submission.verdicts, "case_id", places, names, scale=judge.scale, criterion=criterion, key=keys
        )
        if not given:
            raise BadInputError(f'No verdict is on the suite\'s criterion "{criterion}".')
        if judge.name not in given:
            raise BadInputError(
                f'The verdicts are by {some(given)}, but the suite\'s judge is "{judge.name}".'
            )
        for slot, output in enumerate(submission.outputs):
            key = suite.cases[slot // trials].case_id, submission.numbers[slot] if trials > 1 else None
            if output is not None and (entry := given[judge.name].get(key)):
                entry.check_output(output)
                found[judge.check.name][slot] = entry
    return found
