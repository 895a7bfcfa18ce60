"""Where each study, judge and suite stands, and what to do next."""

import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from evalkit._judges import load_judges
from evalkit._ledger import Ledger
from evalkit._rendering.result import TableResult
from evalkit._study.next_step import Stage
from evalkit._study.status import StudyStatus, study_status
from evalkit._study.study import Study
from evalkit._suite.gating.baseline import Pin, standing_pins
from evalkit._suite.publishing.publication import Publication, newest_versions, written_settings
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit._workspace import Location, Workspace


class SuiteStatus(Frozen):
    """`published` is false if the file differs from the latest version, or there is none."""

    suite_version: int | None
    n: int | None
    published: bool
    invalid: bool = False
    baselines: tuple[Pin, ...]
    next_step: str


class Status(TableResult):
    """Where everything in a workspace stands. `to_frame()` has a row per study and suite.

    Attributes
    ----------
    studies
        Each one's stage, next step, counts of labels, and its judges' standings.
    suites
        Each one's version, baselines and next step.

    Examples
    --------
    >>> evalkit.status().suites["support"].published
    True
    """

    studies: dict[str, StudyStatus]
    suites: dict[str, SuiteStatus]

    @property
    def exit_code(self) -> int:
        invalid = [study.stage is Stage.INVALID for study in self.studies.values()]
        return 2 if any(invalid) or any(suite.invalid for suite in self.suites.values()) else 0

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for name, study in self.studies.items():
            yield {"study": name} | study.model_dump(
                mode="json", exclude={"labels", "judges", "criteria", "annotators", "notes"}
            )
        for name, suite in self.suites.items():
            yield {"suite": name} | suite.model_dump(mode="json", exclude={"baselines"})


def status(*, workspace: Location | None = None) -> Status:
    """Show how far each study, judge and suite has come, and the command to run next.

    Parameters
    ----------
    workspace
        As for `pack`.

    Returns
    -------
    Status

    Examples
    --------
    >>> str(evalkit.status().studies["support-answers"].judges["bart-mnli"].standing)
    'not_graduated'
    """
    found = Workspace.find(workspace)
    ledger, judges = Ledger(found), load_judges(found.judges)
    named: set[str | None] = set()
    for suite in found.suites():
        with suppress(BadInputError):
            settings = written_settings(found, suite)
            named |= {keys.study for keys in (settings, *settings.checks.values())}
    return Status(
        studies={
            name: study_status(Study(found, name, ledger), judges, gated=name in named)
            for name in found.studies()
        },
        suites={name: _suite(ledger, name) for name in found.suites()},
    )


def _suite(ledger: Ledger, suite: str) -> SuiteStatus:
    name, pins = shlex.quote(suite), standing_pins(ledger, suite)
    latest, invalid, published = ledger.latest(Publication, suite), False, False
    try:
        versions = newest_versions(ledger, suite)
        settings = written_settings(ledger.workspace, suite)
    except BadInputError as error:
        invalid, next_step = True, str(error)
    else:
        latest = next(iter(versions), None)
        published = latest is not None and latest.settings == settings
        if not published:
            next_step = f"evalkit publish {name}" + ("" if latest else " CASES")
        elif len(versions) > 1:
            next_step = f"two branches published it: evalkit publish {name} CASES, with the merged cases"
        elif any(len(rivals) > 1 for rivals in pins.values()):
            next_step = (
                "two branches each set a baseline: evalkit baseline ID, with the id of the run to keep"
            )
        elif pins:
            next_step = f"evalkit gate {name} OUTPUTS --subject NAME"
        else:
            next_step = (
                f"evalkit run {name} OUTPUTS --subject NAME, then evalkit baseline ID, with the run's id"
            )
    return SuiteStatus(
        suite_version=latest.suite_version if latest else None,
        n=latest.n if latest else None,
        published=published,
        invalid=invalid,
        baselines=tuple(pin for rivals in pins.values() for pin in rivals),
        next_step=next_step,
    )
