"""The governed way past a failed gate."""

import shlex
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal

from pydantic import AwareDatetime

from evalkit._ledger import Ledger, Recorded
from evalkit._rendering.blocks import describe
from evalkit._runner.report import page_renderer
from evalkit._suite.gating.baseline import can_be_pinned
from evalkit._suite.gating.results import Gate, Overruling, read_measured
from evalkit._suite.gating.rules import GateReason, GateVerdict
from evalkit._suite.overriding import coverage, signatures
from evalkit._values.digest import canonical
from evalkit._values.errors import BadInputError, DamagedEvidenceError
from evalkit._values.frozen import Frozen
from evalkit._workspace import Location, Workspace, lines

_STATEMENT, _SIGNATURE = "statement.json", "statement.sig"
_MOST_DAYS = 366


class About(Frozen):
    """`publication` stands for the suite's version, as two branches can share a number."""

    publication: str
    subject_kind: str
    subject: str
    baseline: str | None

    @classmethod
    def of(cls, gate: Gate) -> "About":
        return cls(**dict(gate) | {"baseline": gate.baseline and gate.baseline.id})


class Statement(About):
    """What an admin signs. The id of the `gate` holds a hash of all that its record does."""

    gate: str
    suite: str
    suite_version: int
    reasons: tuple[GateReason, ...]
    cases: tuple[str, ...]
    weakenings: tuple[str, ...] = ()
    reason: str
    expires: AwareDatetime


class Override(Recorded):
    """An admin's signed decision to let a failed gate pass.

    Attributes
    ----------
    gate : str
        The id of that gate.
    by, reason : str
        Who signed, and why.
    expires : datetime
        When it stops covering any gate.
    explanations : dict
        The failures that it answers, by their codes.
    weakenings : tuple of str
        The changes of the rules that it accepts.
    same_outputs_only : bool
        Whether cases went unscored, so that it covers only the outputs that they had.
    accept : str or None
        The command that would accept the change for good, if the gate can be a baseline.

    Examples
    --------
    >>> sorted({"by", "reason"} & evalkit.Override.model_fields.keys())
    ['by', 'reason']
    """

    kind: Literal["override"] = "override"
    gate: str
    suite: str
    subject: str
    by: str
    reason: str
    expires: datetime
    accept: str | None
    explanations: dict[GateReason, str] = {}
    weakenings: tuple[str, ...] = ()
    same_outputs_only: bool = False

    @property
    def _scope(self) -> str:
        return self.suite


def override(
    record: str, *, reason: str, key: Location, days: float = 7, workspace: Location | None = None
) -> Override:
    """Let a failed gate pass for some days, and with it any later gate that fails no worse.

    Parameters
    ----------
    record : str
        The id of a failed gate.
    reason : str
        Why the failure is accepted.
    key : path
        The private SSH key of an admin who is listed in protocols/admins.
    days : float
        For how many days the override holds, up to 366.
    workspace : path, optional
        Default: the nearest folder with protocols/.

    Returns
    -------
    Override

    Examples
    --------
    >>> gate = evalkit.gate("support", "example/candidate.csv", subject="support-agent", notebook=False)
    >>> evalkit.override(gate.id, reason="Meant.", key="~/.ssh/id_ed25519")  # doctest: +SKIP
    """
    ledger = Ledger(Workspace.find(workspace))
    gate = read_gate(ledger, record)
    if gate.verdict is not GateVerdict.FAIL:
        raise BadInputError(
            f"{gate.id} did not fail (its verdict is {gate.verdict}), so there is nothing to override."
        )
    if not reason.strip():
        raise BadInputError(
            "--reason is empty. Say why the failure is accepted; the reason is shown with the gate."
        )
    if not 0 < days <= _MOST_DAYS:
        raise BadInputError(
            f"--days is {days:g}. An override must last more than 0 days, and at most {_MOST_DAYS}."
        )
    statement = Statement(
        **dict(About.of(gate)),
        gate=gate.id,
        suite=gate.suite,
        suite_version=gate.suite_version,
        reasons=coverage.failing_reasons(gate),
        cases=coverage.failing_cases(gate),
        weakenings=coverage.weakenings(gate),
        reason=reason.strip(),
        expires=datetime.now(UTC) + timedelta(days=days),
    )
    text = canonical(statement.model_dump(mode="json")).encode()
    signature, (admins, listed_in) = signatures.sign(text, key), signatures.admins(ledger, gate)
    if (by := signatures.signer(text, signature, admins)) is None:
        raise BadInputError(
            f"The key {key} is not listed in {listed_in}, so it cannot override a gate. Ask an admin who is "
            "listed there to run this command. (Each line of that file has an admin's name and then their "
            "public key.) Nothing was recorded."
        )
    result = Override(
        **statement.model_dump(include={"gate", "suite", "subject", "reason", "expires", "weakenings"}),
        parents=(gate.id,),
        by=by,
        accept=shlex.join(["evalkit", "baseline", gate.id]) if can_be_pinned(gate) else None,
        explanations={reason: gate.explanation(reason) for reason in statement.reasons},
        same_outputs_only=coverage.binds_outputs(gate),
    )
    page = page_renderer(
        f"Override of {gate.suite}", lambda id: describe(result.model_copy(update={"id": id}))
    )
    return ledger.add(result, {_STATEMENT: text, _SIGNATURE: signature}, page)


def check(record: str, *, strict: bool = False, workspace: Location | None = None) -> Gate:
    """Say whether a recorded gate blocks now, allowing for overrides. Nothing is scored again.

    Parameters
    ----------
    record : str
        The id of a gate.
    strict : bool
        Exit 1 on a warning too.
    workspace : path, optional
        Default: the nearest folder with protocols/.

    Returns
    -------
    Gate

    Examples
    --------
    >>> gate = evalkit.gate("support", "example/candidate.csv", subject="support-agent", notebook=False)
    >>> evalkit.check(gate.id).exit_code
    1
    """
    return read_gate(Ledger(Workspace.find(workspace)), record).model_copy(update={"strict": strict})


def read_gate(ledger: Ledger, typed: str) -> Gate:
    """The gate that a person named, with its effective verdict."""
    gate = read_measured(ledger, typed)
    if not isinstance(gate, Gate):
        raise BadInputError(f"{gate.id} is a run, which has no verdict. Give the id of a gate.")
    return Overrides(ledger, gate.suite).applied(gate.with_cases(ledger))


class Overrides:
    """A suite's overrides. A signature is checked when a failed gate first needs it."""

    def __init__(self, ledger: Ledger, suite: str) -> None:
        self.ledger = ledger
        self.statements: dict[str, Statement] = {}
        for record in ledger.newest_first(Override, suite):
            try:
                self.statements[record.id] = Statement.model_validate(
                    lines.parse(ledger.data(record.id, _STATEMENT))
                )
            except (ValueError, OSError):
                raise DamagedEvidenceError(
                    f"The override in reports/{record.id} has no readable {_STATEMENT}. Restore it from git, "
                    "or remove the folder."
                ) from None
        self._named = cache(lambda record: ledger.read(Gate, record).with_results(ledger))
        self._signer = cache(signatures.signer)

    def applied(self, gate: Gate, at: datetime | None = None) -> Gate:
        """The gate with the override that covers it now, or `at`; and why others about it do not."""
        if gate.verdict is not GateVerdict.FAIL or not self.statements:
            return gate
        about, ignored = About.of(gate), []
        for record, statement in self.statements.items():
            # A gate that had already blocked stays blocked, unless it is the one that the admin looked at.
            if About(**dict(statement)) != about or (gate.id < record and gate.id != statement.gate):
                continue
            admins, listed_in = signatures.admins(self.ledger, gate)
            if (at or datetime.now(UTC)) >= statement.expires:
                cause: str | None = f"it expired at {statement.expires:%Y-%m-%d %H:%M} UTC."
            elif not (cause := coverage.why_not(self._named(statement.gate), gate.with_results(self.ledger))):
                signed = (self.ledger.data(record, name) for name in (_STATEMENT, _SIGNATURE))
                try:
                    by, cause = self._signer(*signed, admins), f"it is not signed by a key in {listed_in}."
                except signatures.NoSshError as error:
                    by, cause = None, str(error)
                if by:
                    found = Overruling(id=record, by=by, reason=statement.reason, expires=statement.expires)
                    return gate.model_copy(update={"override": found})
            ignored.append(f"{record} does not apply: {cause}")
        return gate.model_copy(update={"ignored_overrides": tuple(ignored)})
