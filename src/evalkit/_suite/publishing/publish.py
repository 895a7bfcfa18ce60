"""Checking a suite's settings and cases, and freezing them."""

from collections.abc import Callable, Sequence
from typing import Any

from evalkit._ledger import Ledger
from evalkit._readers import Columns, Role, Source, Table, read_table
from evalkit._suite.publishing.judge_keys import check_judges
from evalkit._suite.publishing.publication import (
    AppliedCheck,
    Publication,
    content,
    newest_versions,
    written_settings,
)
from evalkit._suite.publishing.settings import LLM_JUDGE, SuiteSettings
from evalkit._suite.scoring.outcomes import CASES
from evalkit._suite.scoring.scorer import RULES, alternatives, plugin_named
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace, lines
from evalkit._workspace.plugins import PluginError
from evalkit.scorers._score import UnusableCaseError

COLUMNS = ("input", "expected", "scorer", "family", "cluster", "expected_any")
_LONGEST_TEXT, _LONGEST_NAME = 2_000_000, 1000


def publish(
    suite: str,
    cases: Source | None = None,
    *,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Publication:
    """Record a suite's settings and cases as its next version, which gates then use.

    Parameters
    ----------
    suite : str
        The suite, whose settings are in protocols/suites/.
    cases : path, DataFrame or list of dict, optional
        A table of case_id, and perhaps input, expected and family. Default: the cases published last.
    columns : dict, optional
        The table's own name for a column that evalkit knows by another name.
    from_tool : str, optional
        The program that wrote the file.
    workspace : path, optional
        Default: the nearest folder with protocols/.

    Returns
    -------
    Publication

    Examples
    --------
    >>> evalkit.publish("support", "example/cases.csv").unchanged
    True
    """
    found = Workspace.find(workspace)
    settings = written_settings(found, suite)
    table = None if cases is None else _read(cases, settings, columns, from_tool)
    with found.lock(suite, "suite"):
        ledger = Ledger(found)
        heads = ledger.heads(ledger.all(Publication, suite))
        rows = _published_rows(ledger, suite) if table is None else _rows_of(table, settings)
        for row in rows:
            # A sheet's empty cell and a JSON null are the same case, except where "" is the answer.
            if row.get("expected") == "" and not _takes_empty(row, settings):
                del row["expected"]
        draft = Publication(
            suite=suite,
            suite_version=max((head.suite_version for head in heads), default=0) + 1,
            parents=tuple(head.id for head in heads),
            settings=settings,
            n=len(rows),
            dropped_columns=table.dropped if table else (),
        ).holding(rows)
        checks = draft.checks()
        _check(
            found, draft, checks, table.where if table else lambda place: f'Case "{rows[place]["case_id"]}"'
        )
        if table:
            _check_spelling(ledger, draft, table)
        for row, fingerprint in zip(rows, draft.fingerprints_on(checks), strict=True):
            row["fingerprint"] = fingerprint
        data = lines.encode(rows)
        stored = [(head.settings, content(ledger.data(head.id, CASES))) for head in heads]
        if stored == [(settings, content(data))]:
            same = {"unchanged": True, "dropped_columns": draft.dropped_columns}
            return heads[0].with_cases(ledger).model_copy(update=same)
        return ledger.add(draft, {CASES: data}).holding(rows)


def _own_columns(settings: SuiteSettings) -> list[str]:
    return sorted({check.column for check in settings.checks.values() if check.column} - set(COLUMNS))


def _read(cases: Source, settings: SuiteSettings, columns: Columns, tool: str | None) -> Table:
    optional, trials = [*COLUMNS, *_own_columns(settings)], bool(settings.trials)
    return read_table(
        cases,
        role=Role.CASES,
        required=["case_id"],
        optional=optional,
        columns=columns,
        tool=tool,
        trials=trials,
    )


def _published_rows(ledger: Ledger, suite: str) -> list[lines.Line]:
    # Reading the cases refuses any that a later release wrote.
    files = [ledger.data(version.with_cases(ledger).id, CASES) for version in newest_versions(ledger, suite)]
    if not files:
        raise BadInputError(
            f"The suite {suite} has no cases yet. Name their file: `evalkit publish {suite} CASES`."
        )
    if any(content(file) != content(files[0]) for file in files[1:]):
        raise BadInputError(
            f"Two merged git branches each published the suite {suite}, with different cases. "
            f"Merge the cases into one file, and run `evalkit publish {suite} CASES`."
        )
    return list(lines.decode_trusted(files[0]))


def _rows_of(table: Table, settings: SuiteSettings) -> list[lines.Line]:
    columns: dict[str, Sequence[Any]] = {
        "case_id": table.ids("case_id", unique=True),
        "input": [text or None for text in table.texts("input")],
        "expected": table.texts("expected"),
        # Only the built-in names are free of letter case; a plug-in's is Python's.
        "scorer": [name if not name or ":" in name else name.lower() for name in table.words("scorer")],
        "family": table.words("family"),
        "cluster": table.words("cluster"),
    }
    if table.has("expected_any"):
        columns["expected_any"] = [list(texts) or None for texts in table.lists("expected_any")]
        both = zip(columns["expected"], columns["expected_any"], strict=True)
        columns["expected"] = ["\n".join(texts) if texts and not text else text for text, texts in both]
    if own := _own_columns(settings):
        cells = zip(*map(table.texts, own), strict=True)
        columns["cells"] = [
            {k: cell for k, cell in zip(own, row, strict=True) if cell} or None for row in cells
        ]
    return [
        {name: cell for name, cell in zip(columns, row, strict=True) if cell is not None}
        for row in zip(*columns.values(), strict=True)
    ]


def _takes_empty(row: lines.Line, settings: SuiteSettings) -> bool:
    scorers = [check.scorer for check in settings.checks.values() if not check.column]
    return "exact" in (scorers or [str(row.get("scorer", settings.scorer))])


def _check_spelling(ledger: Ledger, draft: Publication, table: Table) -> None:
    """A family that is respelt by accident would start a new row in every report."""
    if not any(draft.column("family")):
        return
    versions = (version.with_cases(ledger) for version in newest_versions(ledger, draft.suite))
    known = {case.family for version in versions for case in version.cases if case.family}
    try:
        table.require_spelled_as("family", known | draft.settings.families.keys())
    except BadInputError as error:
        raise BadInputError(
            f"{error} To rename the family on purpose, give the new name a [families.NAME] table in "
            f"protocols/suites/{draft.suite}.toml. Nothing was published."
        ) from None


def _check(
    workspace: Workspace, suite: Publication, checks: Sequence[AppliedCheck], where: Callable[[int], str]
) -> None:
    def refusal(place: int | str, cause: str) -> BadInputError:
        at = where(place) if isinstance(place, int) else f'protocols/suites/{suite.suite}.toml, key "{place}"'
        return BadInputError(f"{at}: {cause}; nothing was published.")

    settings, families = suite.settings, {case.family for case in suite.cases if case.family}
    for name in settings.families.keys() - families:
        raise refusal(
            f"families.{name}",
            "no case has this family. Correct the name, or remove the table. The cases' families are: "
            f"{some(families, 20)}",
        )
    for idle in (check for check in checks if not check.expected):
        cause = f'no case has a value in the column "{idle.settings.column}". Add that column to the cases'
        raise refusal(f"checks.{idle.name}.column", cause)
    checked = set().union(*(check.expected for check in checks))
    for place, (case, cells) in enumerate(zip(suite.cases, suite.cells, strict=True)):
        if place not in checked:
            raise refusal(
                place, "no check applies to this case. Fill in a check's column, or remove the case"
            )
        if settings.checks and case.scorer:
            raise refusal(
                place,
                "this case names a scorer, which a suite with [checks] does not allow. Empty its `scorer`, "
                "and add a check with a `column` that only such cases fill in",
            )
        texts = {"input": case.input, "expected": case.expected, **cells}
        names = {"case_id": case.case_id, "family": case.family, "cluster": case.cluster}
        for fields, most in ((texts, _LONGEST_TEXT), (names, _LONGEST_NAME)):
            for field in (field for field, text in fields.items() if text and len(text) > most):
                raise refusal(place, f"{field} is over {most:,} characters. Shorten it")
    for name, check, expected in checks:
        place = next(iter(expected))
        try:
            if rule := RULES.get(check.scorer):
                for place, text in expected.items():
                    for one in alternatives(check, suite.cases[place]) or [text]:
                        rule("", one)
            elif check.scorer != LLM_JUDGE:
                plugin_named(check.scorer, workspace.root)
        except (UnusableCaseError, PluginError) as error:
            of = f' of check "{name}"' if settings.checks else ""
            raise refusal(place, f'scorer "{check.scorer}"{of} {error}') from None
    check_judges(workspace, suite, checks)
