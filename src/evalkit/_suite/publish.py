"""A suite's versions: its settings and cases, frozen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

from pydantic import Field, SkipValidation

from evalkit._digest import digest
from evalkit._errors import BadInputError
from evalkit._judges import JudgeSettings, load_judges
from evalkit._ledger import Ledger, Recorded, lines
from evalkit._plugins import PluginError
from evalkit._readers import Columns, Role, Source, Table, read_table, read_toml
from evalkit._result import TableResult
from evalkit._suite.scorer import LLM_JUDGE, RULES, scorer_named
from evalkit._suite.settings import SuiteSettings
from evalkit._wording import some
from evalkit._workspace import Location, Workspace
from evalkit.scorers._score import Case, UnusableCaseError

COLUMNS = ("input", "expected", "scorer", "family", "cluster")
_CASES = "cases.jsonl"
_LONGEST = {"input": 2_000_000, "expected": 2_000_000, "case_id": 1000, "family": 1000, "cluster": 1000}


class Publication(Recorded, TableResult):
    """One version of a suite. The table has a row per case."""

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

    @property
    def _scope(self) -> str:
        return self.suite

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        return map(asdict, self.cases)

    def with_cases(self, ledger: Ledger) -> "Publication":
        default, cases, fingerprints = self.settings.scorer, [], []
        for row in lines.decode_trusted(ledger.data(self.id, _CASES)):
            fingerprints.append(row.pop("fingerprint"))
            row.setdefault("scorer", default)
            cases.append(Case(**row))
        return self.model_copy(update={"cases": cases, "fingerprints": fingerprints})


def written_settings(workspace: Workspace, suite: str) -> SuiteSettings:
    return read_toml(workspace.suite(suite), SuiteSettings)


def published(ledger: Ledger, suite: str) -> Publication:
    """The latest version, which the suite's file must still match."""
    settings, latest = written_settings(ledger.workspace, suite), ledger.latest(Publication, suite)
    if latest is None:
        raise BadInputError(f'"{suite}" is not published. Run `evalkit publish {suite} CASES`.')
    if changed := [name for name, value in settings if value != getattr(latest.settings, name)]:
        raise BadInputError(
            f"protocols/suites/{suite}.toml differs from version {latest.suite_version} in "
            f"{', '.join(changed)}. Run `evalkit publish {suite}`, or undo the change."
        )
    return latest.with_cases(ledger)


def judge_of(workspace: Workspace, suite: str, settings: SuiteSettings) -> JudgeSettings:
    place, judges = f"protocols/suites/{suite}.toml", load_judges(workspace.judges)
    if settings.judge not in judges:
        cause = (
            f'names the judge "{settings.judge}", which judges.toml lacks'
            if settings.judge
            else "names no judge"
        )
        raise BadInputError(f"{place} {cause}. Set `judge` to one of: {some(judges, 20)}.")
    judge = judges[settings.judge]
    if settings.budget_usd is not None and judge.input_price is None:
        raise BadInputError(
            f'{place} has a budget, but judge "{settings.judge}" has no prices to check it with. '
            "Give it input_price and output_price in judges.toml, or remove budget_usd."
        )
    return judge


def publish(
    suite: str,
    cases: Source | None = None,
    *,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Publication:
    """Freeze a suite's settings and cases as its next version. Without `cases`, the published ones stay."""
    workspace, table = Workspace.find(workspace), None
    if cases is not None:
        table = read_table(
            cases, role=Role.CASES, required=["case_id"], optional=COLUMNS, columns=columns, tool=from_tool
        )
    settings = written_settings(workspace, suite)
    with workspace.lock(suite, "suite"):
        ledger = Ledger(workspace)
        latest = ledger.latest(Publication, suite)
        before = ledger.data(latest.id, _CASES) if latest else b""
        if table is not None:
            rows = _rows_of(table)
        elif latest:
            rows = list(lines.decode_trusted(before))
        else:
            raise BadInputError(f'"{suite}" has no cases yet. Run `evalkit publish {suite} CASES`.')
        _check(workspace, suite, settings, rows, table)
        for row in rows:
            scorer = row.get("scorer", settings.scorer)
            # A sheet's empty cell and a JSON null are the same case, except where "" is the answer.
            if row.get("expected") == "" and scorer != "exact":
                del row["expected"]
            row["fingerprint"] = digest([row.get("input"), row.get("expected"), scorer])
        data, dropped = lines.encode(rows), table.dropped if table else ()
        if (
            latest
            and latest.settings == settings
            and sorted(data.splitlines()) == sorted(before.splitlines())
        ):
            return latest.with_cases(ledger).model_copy(
                update={"unchanged": True, "dropped_columns": dropped}
            )
        result = Publication(
            suite=suite,
            suite_version=latest.suite_version + 1 if latest else 1,
            parents=(latest.id,) if latest else (),
            settings=settings,
            n=len(rows),
            dropped_columns=dropped,
        )
        return ledger.add(result, {_CASES: data}).with_cases(ledger)


def _rows_of(table: Table) -> list[dict[str, str]]:
    columns: dict[str, Sequence[str | None]] = {"case_id": table.ids("case_id", unique=True)}
    columns |= {
        name: table.texts(name) if name in ("input", "expected") else table.words(name) for name in COLUMNS
    }
    # Only the built-in names are free of letter case; a plug-in's is Python's.
    columns["scorer"] = [name if not name or ":" in name else name.lower() for name in columns["scorer"]]
    columns["input"] = [text or None for text in columns["input"]]
    return [
        {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}
        for cells in zip(*columns.values(), strict=True)
    ]


def _check(
    workspace: Workspace, suite: str, settings: SuiteSettings, rows: list[dict[str, str]], table: Table | None
) -> None:
    usable: set[str] = set()
    for index, row in enumerate(rows):
        name = row.get("scorer", settings.scorer)
        try:
            if long := [field for field, most in _LONGEST.items() if len(row.get(field, "")) > most]:
                raise UnusableCaseError(
                    f"is given over {_LONGEST[long[0]]:,} characters of {long[0]}. Shorten it"
                )
            if name in RULES:
                RULES[name]("", row.get("expected"))
            elif name not in usable:
                judge_of(workspace, suite, settings) if name == LLM_JUDGE else scorer_named(
                    name, workspace.root
                )
                usable.add(name)
        except (UnusableCaseError, PluginError) as error:
            place = table.where(index) if table else f'Case "{row["case_id"]}"'
            raise BadInputError(f'{place}: scorer "{name}" {error}; nothing was published.') from None
