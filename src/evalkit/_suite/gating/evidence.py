"""All that the gate's rules look at."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from evalkit._study.drift import Drift
from evalkit._study.standing.rules import Rank
from evalkit._suite.publishing.settings import SuiteSettings
from evalkit._suite.scoring.outcomes import Difference, Tally
from evalkit._suite.scoring.rows import CheckTally
from evalkit._values.frozen import Frozen
from evalkit.stats import Estimate


class JudgeEvidence(Frozen):
    """A suite's judge: its standing in the suite's study, on `n` items, and how it was used in one run."""

    name: str
    identity: str
    model: str
    standing: Rank
    has_credential: bool = True
    study: str | None = None
    calibration: str | None = None
    revoked_by: str | None = None
    gold: Literal["human", "ai"] | None = None
    claim: str | None = None
    post_hoc: bool = False
    alpha_gated: bool = True
    alpha: Estimate | None = None
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    models_at_calibration: tuple[str, ...] = ()
    models_now: tuple[str, ...] = ()
    worst_case_usd: float | None = None
    verdicts_unbound: bool = False
    criterion: str | None = None
    min_rating: int | float | str | None = None
    pass_labels: tuple[str, ...] | None = None
    # The statistics in which its calibration, cut into what passes and what fails, is under the pass/fail
    # floors.
    under_floors: tuple[str, ...] = ()
    checked_at: datetime | None = None
    days_since_checked: float | None = None
    drift: Drift | None = None
    # What most of the study's items had, and most of these cases or outputs lack.
    view_lacks: tuple[str, ...] = ()
    # Recorded verdicts that were set aside, as an earlier one on the same case and output stands.
    verdicts_differed: int = 0
    n: int | None = None
    # The study's criteria, if it has several and the suite names none.
    criteria_to_choose: tuple[str, ...] = ()
    # In words: how corrected gold fails it, how much gold is gone, and how little it was measured on.
    after_corrections: str | None = None
    lost_gold: str | None = None
    thin: str | None = None
    # A study of the same question that has failed it since.
    failed_elsewhere: str | None = None
    # The files that a python judge reads, and that are not as they were at its calibration.
    changed_files: tuple[str, ...] = ()
    # The families of the judged cases that its study lacks.
    unknown_families: tuple[str, ...] = ()
    # In words, how later rounds showed it to have fallen.
    fall: str | None = None
    rubric_amended: bool = False
    # Later rounds that it has not been measured on, and one that is still being labelled.
    unwatched: tuple[str, ...] = ()
    round_in_progress: str | None = None
    recorded: bool = False
    # Its recorded verdicts came in a column named after it.
    own_column: bool = False
    key_variable: str | None = Field(default=None, exclude=True)
    # It was revoked because the labels and the verifier disagree, and not because it drifted.
    labels_in_doubt: bool = False
    # With AI gold, how many items a person would have to label: the dev items are among them.
    study_items: int | None = None

    @property
    def _judge(self) -> str:
        """In a sentence, where a bare name such as strict would read as a word."""
        return f'judge "{self.name}"'

    @property
    def _study(self) -> str:
        return f'study "{self.study}"'


class AgainstBaseline(Difference):
    """`id` is the pinned run or gate."""

    id: str
    # Cases that still await their judge. They count as unchanged in the difference, and not in its `n`.
    unjudged: int = 0
    # The difference in outcomes alone, if scores are graded and any case broke.
    pass_difference: Estimate | None = None
    # The earlier and the later score of the cases that fell most without breaking.
    largest_falls: dict[str, tuple[float, float]] = {}
    # How many of its cases have been changed or removed since, and which plug-ins edited.
    outdated: int = 0
    edited_plugins: tuple[str, ...] = ()
    # The runs that other branches pinned, each with the difference from it.
    rivals: dict[str, Estimate | None] = {}


class Scores(Tally):
    """`pass_rate.n` counts the cases that were not skipped. Without a usable pin, there is no `baseline`."""

    families: dict[str, Tally] = {}
    checks: dict[str, CheckTally] = {}
    baseline: AgainstBaseline | None = None


class AgainstBase(Frozen):
    """The commit that `--base` named. `suite_version` is None if it had no such suite.

    If the suite has gained cases or checks since, `scores` are those of the commit's cases, against the
    commit's baseline on the commit's checks.
    """

    ref: str
    commit: str
    suite_version: int | None
    weakenings: tuple[str, ...]
    scores: Scores | None = None


class Evidence(Scores):
    """`judges` has the judge of each check that has one, and `judge` is the first."""

    settings: SuiteSettings
    judge: JudgeEvidence | None = None
    judges: dict[str, JudgeEvidence] = {}
    base: AgainstBase | None = None
    # The versions that other branches published.
    rival_publications: tuple[str, ...] = ()
    # The models of the judges that scored the baseline, where other judges serve now.
    baseline_judges: tuple[str, ...] = ()
    suite_has_pin: bool | None = Field(default=None, exclude=True)
    # Those that have a baseline, if this subject has none.
    other_subjects: tuple[str, ...] = Field(default=(), exclude=True)

    @property
    def _judges(self) -> list[JudgeEvidence]:
        return [*self.judges.values()] or ([self.judge] if self.judge else [])
