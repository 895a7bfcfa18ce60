"""A suite's versions: its settings and cases, frozen."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, SkipValidation

from evalkit._ledger import Ledger, Recorded
from evalkit._readers import read_toml
from evalkit._rendering.result import TableResult
from evalkit._suite.publishing.settings import CheckSettings, SuiteSettings
from evalkit._suite.scoring.outcomes import CASES
from evalkit._suite.scoring.scorer import alternatives
from evalkit._values.digest import digest, sha256
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import in_bulk
from evalkit._workspace import Workspace, lines
from evalkit.scorers import Case


class AppliedCheck(NamedTuple):
    """A scorer, and what it expects of each case that it applies to, by the case's place.

    A suite without `[checks]` has one for each scorer that its cases name, so that each case gets one.
    """

    name: str
    settings: CheckSettings
    expected: dict[int, str | None]


class Publication(Recorded, TableResult):
    """One version of a suite. `to_frame()` has a row per case.

    Attributes
    ----------
    suite_version : int
        It counts from 1.
    settings
        The suite's file, as it was published.
    n : int
        How many cases it has.
    unchanged : bool
        Whether this version was there already.
    dropped_columns : tuple of str
        The columns of the cases' table that nothing uses.
    cases : sequence of Case

    Examples
    --------
    >>> evalkit.publish("support").cases[0].family is not None
    True
    """

    _not_stored = frozenset({"unchanged", "dropped_columns"})

    kind: Literal["publication"] = "publication"
    suite: str
    suite_version: int
    settings: SuiteSettings
    n: int
    unchanged: bool = False
    dropped_columns: tuple[str, ...] = ()
    cases: SkipValidation[Sequence[Case]] = Field(default=(), exclude=True, repr=False)
    # For each case, a digest of all that decides its outcome. Runs are comparable where these match.
    fingerprints: SkipValidation[Sequence[str]] = Field(default=(), exclude=True, repr=False)
    # For each case, its cells in the columns that checks name.
    cells: SkipValidation[Sequence[Mapping[str, str]]] = Field(default=(), exclude=True, repr=False)

    @property
    def _scope(self) -> str:
        return self.suite

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        return ({**cells, **asdict(case)} for case, cells in zip(self.cases, self.cells, strict=True))

    def with_cases(self, ledger: Ledger) -> Self:
        return self._with(lambda build: ledger.rows(self.id, CASES, build))

    def holding(self, rows: Iterable[lines.Line]) -> Self:
        return self._with(lambda build: [build(dict(row)) for row in rows])

    @in_bulk()
    def _with(self, read: Callable[[Callable[[lines.Line], Case]], list[Case]]) -> Self:
        default, none, fingerprints, cells = self.settings.scorer, dict[str, str](), [], []

        def build(row: lines.Line) -> Case:
            fingerprints.append(row.pop("fingerprint", ""))
            cells.append(row.pop("cells", none))
            row.setdefault("scorer", default)
            if "expected_any" in row:
                row["expected_any"] = tuple(row["expected_any"])
            return Case(**row)

        return self.model_copy(update={"cases": read(build), "fingerprints": fingerprints, "cells": cells})

    def column(self, name: str) -> list[str | None]:
        if name in ("input", "expected", "family", "cluster"):
            return [getattr(case, name) for case in self.cases]
        return [cells.get(name) for cells in self.cells]

    def checks(self) -> list[AppliedCheck]:
        expected: dict[str, dict[int, str | None]] = defaultdict(dict)
        if not self.settings.checks:
            for place, case in enumerate(self.cases):
                expected[str(case.scorer)][place] = case.expected
        for name, check in self.settings.checks.items():
            if check.expected is not None:
                expected[name] = dict.fromkeys(range(len(self.cases)), check.expected)
            elif check.column:
                cells = enumerate(self.column(check.column))
                expected[name] = {place: cell for place, cell in cells if cell and not cell.isspace()}
            else:
                expected[name] = dict(enumerate(self.column("expected")))
        return [AppliedCheck(name, self.settings.check(name), wanted) for name, wanted in expected.items()]

    def fingerprints_on(self, checks: Sequence[AppliedCheck]) -> list[str]:
        """What each case's fingerprint is in a suite with just these checks."""
        asked: list[dict[str, list[object]]] = [{} for _ in self.cases]
        for name, settings, expected in checks:
            graded = [settings.criterion, sorted(settings.pass_labels or ()) or settings.min_rating]
            scorer = [settings.scorer, *graded] if graded != [None, None] else [settings.scorer]
            for place, text in expected.items():
                asked[place][name] = [alternatives(settings, self.cases[place]) or text, *scorer]
        return [
            digest([case.input, parts] if self.settings.checks else [case.input, *parts[str(case.scorer)]])
            for case, parts in zip(self.cases, asked, strict=True)
        ]

    def sampled(self) -> set[str]:
        """The ids that a gate scores. No floor is left without cases by the luck of the draw."""
        settings, ids = self.settings, [case.case_id for case in self.cases]
        if settings.sample_size is None:
            return set(ids)
        places = set(sample(ids, settings.sample_size, settings.seed))
        places |= {place for place, case in enumerate(self.cases) if case.family in settings.families}
        for check in self.checks():
            if check.settings.pass_threshold is not None and places.isdisjoint(own := [*check.expected]):
                places |= {own[i] for i in sample([ids[i] for i in own], settings.sample_size, settings.seed)}
        return {ids[place] for place in places}


def sample(ids: Sequence[str], size: int | None, seed: str) -> Sequence[int]:
    """The places of the ids with the lowest hashes, in their order."""
    if size is None:
        return range(len(ids))
    return sorted(heapq.nsmallest(size, range(len(ids)), key=lambda i: sha256(f"{seed}|{ids[i]}")))


def written_settings(workspace: Workspace, suite: str) -> SuiteSettings:
    return read_toml(workspace.suite(suite), SuiteSettings)


def content(data: bytes) -> list[bytes]:
    """A file of cases, whatever their order."""
    return sorted(data.splitlines())


def newest_versions(ledger: Ledger, suite: str) -> list[Publication]:
    """The latest version, or those of branches that differ: the one that counts first, by no clock."""
    heads = ledger.heads(ledger.all(Publication, suite))
    if len(heads) < 2:
        return heads
    settings = written_settings(ledger.workspace, suite) if suite in ledger.workspace.suites() else None
    held = {
        head.id: (head.settings.model_dump_json(), *content(ledger.data(head.id, CASES))) for head in heads
    }
    heads.sort(key=lambda head: (head.settings == settings, head.suite_version, head.n, held[head.id]))
    return [*{held[head.id]: head for head in heads}.values()][::-1]


def published(ledger: Ledger, suite: str) -> Publication:
    """The version that counts, which the suite's file must still match."""
    settings, versions = written_settings(ledger.workspace, suite), newest_versions(ledger, suite)
    if not versions:
        raise BadInputError(
            f"The suite {suite} is not published yet. Run `evalkit publish {suite} CASES`, where CASES is "
            "the file of its cases."
        )
    if changed := [name for name, value in settings if value != getattr(versions[0].settings, name)]:
        raise BadInputError(
            f"protocols/suites/{suite}.toml differs from version {versions[0].suite_version} in "
            f"{', '.join(changed)}, and only published settings are used. To keep the change, run "
            f"`evalkit publish {suite}`. Otherwise undo it."
        )
    return versions[0].with_cases(ledger)
