"""The suite as a pull request found it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evalkit._ledger import Ledger, integrity, workspace_at
from evalkit._ledger.commits import commit_of
from evalkit._suite.gating import weakenings
from evalkit._suite.gating.baseline import pinned_runs, standing_pins
from evalkit._suite.gating.evidence import AgainstBase, Scores
from evalkit._suite.gating.results import Measured
from evalkit._suite.overriding.signatures import ADMINS
from evalkit._suite.publishing.publication import Publication, newest_versions
from evalkit._suite.scoring.score import Scoring
from evalkit._values.errors import DamagedEvidenceError
from evalkit._values.wording import count


class Base(NamedTuple):
    """`sampled` are the ids that a gate scored there, by these `checks` and against the `pinned` runs."""

    found: AgainstBase
    sampled: set[str]
    checks: set[str]
    pinned: Mapping[tuple[str, str], Sequence[Measured]]
    admins: bytes

    def evidence(self, scoring: Scoring, scores: Scores | None) -> AgainstBase:
        """Which files a python judge reads is known only once it has been asked."""
        files = (
            change for judge in scoring.judges for change in weakenings.of_files(judge, self.found.commit)
        )
        return self.found.model_copy(
            update={"weakenings": (*self.found.weakenings, *files), "scores": scores}
        )


def read_base(ledger: Ledger, suite: Publication, fingerprints: Mapping[str, str], ref: str) -> Base:
    """Evidence that was changed or removed since is damage, which no override answers."""
    now = ledger.workspace
    commit = commit_of(now.root, ref)
    if problems := [*integrity.changes_since(now.root, ref), *integrity.record_problems(now.root)]:
        raise DamagedEvidenceError(
            f"{problems[0]} So the gate gave no verdict. `evalkit verify --since {commit[:12]}` lists "
            f"{count(len(problems), 'problem')} of this kind. Restore those files from git."
        )
    with workspace_at(now, commit) as then:
        earlier = Ledger(then)
        versions = [version.with_cases(earlier) for version in newest_versions(earlier, suite.suite)]
        sampled = set().union(*(version.sampled() for version in versions))
        pinned = {
            who: pinned_runs(earlier, pins) for who, pins in standing_pins(earlier, suite.suite).items()
        }
        found: list[str] = []
        for version in versions:
            found += weakenings.of_settings(version.settings, suite.settings)
            found += weakenings.Scorers(
                then, now, commit, [run for runs in pinned.values() for run in runs]
            ).changes(version, suite)
        found += weakenings.of_pins(ledger, suite.suite, pinned, fingerprints, sampled)
        found += (change for version in versions for change in weakenings.of_cases(version, suite))
        admins = (then.root / ADMINS).read_bytes() if (then.root / ADMINS).is_file() else b""
    number = versions[0].suite_version if versions else None
    evidence = AgainstBase(
        ref=ref, commit=commit, suite_version=number, weakenings=tuple(dict.fromkeys(found))
    )
    return Base(evidence, sampled, {name for one in versions for name in one.settings.checks}, pinned, admins)
