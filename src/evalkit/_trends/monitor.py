"""Production sessions, scored by their signals alone. No text of a session is read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field, SkipValidation

from evalkit._ledger import Ledger, Recorded
from evalkit._readers import Columns, Role, Source, Table, read_table
from evalkit._rendering.result import EvalResult, TableResult
from evalkit._suite.publishing.publication import sample
from evalkit._suite.scoring.outcomes import CaseOutcome, Tally, tally
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location, Workspace, lines

SUITE = "monitor"
REQUIRED = ("session_id", "subject", "state")
OPTIONAL = ("findings", "max_severity", "input_tokens", "output_tokens", "cost_usd")
_SESSIONS = "sessions.jsonl"
_STATES = ("completed", "failed", "running")
_SEVERITIES = {"none": 1.0, "low": 0.75, "medium": 0.5, "high": 0.0, "critical": 0.0}
_LONGEST_NAME = 200


class Signals(NamedTuple):
    state: str | None
    max_severity: str | None
    findings: float | None
    input_tokens: float | None
    output_tokens: float | None
    cost_usd: float | None


class ScoredSession(NamedTuple):
    session_id: str
    subject: str
    outcome: CaseOutcome
    score: float | None
    label: str
    metrics: dict[str, float | None]


class Monitoring(Tally, Recorded, TableResult):
    """Scored sessions, in all and by subject. The table has a row per session.

    Attributes
    ----------
    pass_rate, score : Estimate
        Over the sessions that were not skipped; undefined if all were.
    counts : dict
        How many sessions had each outcome.
    subjects : dict
        The same three, for each subject.
    offered : int
        How many sessions the table held, before any sample.

    Examples
    --------
    >>> found = evalkit.monitor([{"session_id": "a", "subject": "bot", "state": "running"}])
    >>> found.to_frame()["label"].tolist()
    ['still running']
    """

    # A column's name can be text too, when a file lacks its header.
    _not_stored = frozenset({"dropped_columns"})

    kind: Literal["monitor"] = "monitor"
    subjects: dict[str, Tally]
    offered: int
    sample_size: int | None
    seed: str
    max_tokens: int | None
    max_cost_usd: float | None
    dropped_columns: tuple[str, ...] = ()
    sessions: SkipValidation[Sequence[ScoredSession]] = Field(default=(), exclude=True, repr=False)

    @property
    def _scope(self) -> str:
        return SUITE

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        return (session._asdict() | {"outcome": session.outcome.value} for session in self.sessions)

    def with_cases(self, ledger: Ledger) -> "Monitoring":
        def session(row: lines.Line) -> ScoredSession:
            return ScoredSession(outcome=CaseOutcome(row.pop("outcome")), **row)

        return self.model_copy(update={"sessions": ledger.rows(self.id, _SESSIONS, session)})

    def eval_results(self) -> Iterator[EvalResult]:
        for session in self.sessions:
            yield EvalResult(
                suite=SUITE,
                subject_kind="agent",
                subject_id=session.subject,
                score=session.score,
                passed=session.outcome is CaseOutcome.PASS,
                occurred_at=self.at,
                metrics=session.metrics,
                record=self.id,
                session_id=session.session_id,
            )


def monitor(
    signals: Source,
    *,
    max_tokens: int | None = None,
    max_cost_usd: float | None = None,
    sample_size: int | None = None,
    seed: str = "",
    columns: Columns = None,
    workspace: Location | None = None,
) -> Monitoring:
    """Score production sessions by their state, findings and cost, and record the scores. No text is read.

    Parameters
    ----------
    signals : table
        A table of `session_id`, `subject` and `state`, and optionally `findings`, `max_severity`,
        `input_tokens`, `output_tokens` and `cost_usd`. Other columns are dropped unread.
    max_tokens : int, optional
        Fail a session with more tokens, in and out.
    max_cost_usd : float, optional
        Fail a session that cost more.
    sample_size : int, optional
        Score a sample of this many sessions.
    seed : str
        Any text. The same seed picks the same sample.
    columns : dict, optional
        The table's own name for a column that evalkit knows by another name.
    workspace : path, optional
        Default: the nearest folder with `protocols/`.

    Returns
    -------
    Monitoring
        A session that is still running, or lacks a signal and shows no failure, is skipped.

    Examples
    --------
    >>> sessions = [
    ...     {"session_id": "a", "subject": "bot", "state": "completed", "findings": 0},
    ...     {"session_id": "b", "subject": "bot", "state": "failed"},
    ... ]
    >>> evalkit.monitor(sessions).pass_rate.value
    0.5
    """
    ledger, seed = Ledger(Workspace.find(workspace)), str(seed)
    table = read_table(signals, role=Role.SIGNALS, required=REQUIRED, optional=OPTIONAL, columns=columns)
    for option, value, least in (
        ("max-tokens", max_tokens, 0),
        ("max-cost-usd", max_cost_usd, 0),
        ("sample-size", sample_size, 1),
    ):
        if value is not None and not least <= value < float("inf"):
            raise BadInputError(f"--{option} is {value}. Give {least} or more.")
    ids, subjects = table.ids("session_id", unique=True), table.ids("subject")
    for row, names in enumerate(zip(ids, subjects, strict=True)):
        if max(map(len, names)) > _LONGEST_NAME:
            raise table.error(
                row,
                f"session_id or subject is over {_LONGEST_NAME} characters. Give a short id, since these two "
                "columns are stored.",
            )
    words = [_one_of(table, "state", _STATES), _one_of(table, "max_severity", tuple(_SEVERITIES))]
    numbers = {name: table.numbers(name, low=0) for name in Signals._fields[2:]}

    sessions, groups = [], defaultdict(list)
    for row in sample(ids, sample_size, seed):
        metrics = {name: column[row] for name, column in numbers.items()}
        ending = score(Signals(words[0][row], words[1][row], **metrics), max_tokens, max_cost_usd)
        sessions.append(ScoredSession(ids[row], subjects[row], *ending, metrics))
        groups[subjects[row]].append(sessions[-1])
    result = Monitoring(
        **dict(_tally(sessions)),
        subjects={subject: _tally(group) for subject, group in sorted(groups.items())},
        offered=len(ids),
        sample_size=sample_size,
        seed=seed,
        max_tokens=max_tokens,
        max_cost_usd=max_cost_usd,
        dropped_columns=table.dropped,
        sessions=sessions,
    )
    return ledger.add(result, {_SESSIONS: lines.encode(session._asdict() for session in sessions)})


def score(
    signals: Signals, max_tokens: int | None, max_cost_usd: float | None
) -> tuple[CaseOutcome, float | None, str]:
    """A known failure counts even if another signal is missing, or a gap would raise the pass rate."""
    tokens = (signals.input_tokens, signals.output_tokens)
    severity = signals.max_severity if signals.max_severity != "none" else None
    if signals.state == "running":
        return CaseOutcome.SKIPPED, None, "still running"
    if signals.state == "failed":
        return CaseOutcome.FAIL, 0.0, "failed state"
    if max_tokens is not None and sum(filter(None, tokens)) > max_tokens:
        return CaseOutcome.FAIL, 0.0, "over the token ceiling"
    if max_cost_usd is not None and (signals.cost_usd or 0) > max_cost_usd:
        return CaseOutcome.FAIL, 0.0, "over the cost ceiling"
    if severity and severity != "low":
        return CaseOutcome.FAIL, _SEVERITIES[severity], f"{severity} finding"
    if (
        None in (signals.state, signals.findings)
        or (signals.findings and not severity)
        or (max_tokens is not None and None in tokens)
        or (max_cost_usd is not None and signals.cost_usd is None)
    ):
        return CaseOutcome.SKIPPED, None, "a signal is missing"
    return CaseOutcome.PASS, _SEVERITIES[severity or "none"], "low findings" if severity else "clean"


def _tally(sessions: Sequence[ScoredSession]) -> Tally:
    return tally([session.outcome for session in sessions], [session.score for session in sessions])


def _one_of(table: Table, column: str, allowed: Sequence[str]) -> list[str | None]:
    words = [word and word.lower() for word in table.words(column)]
    for row, word in enumerate(words):
        if word and word not in allowed:
            raise table.error(row, f"{column} is not one of {', '.join(allowed)}. Fix it, or leave it empty.")
    return words
