"""The governed way past a failed gate."""

import json
import shlex
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime

from evalkit._digest import canonical
from evalkit._errors import BadInputError, DamagedEvidenceError
from evalkit._ledger import Ledger, Recorded
from evalkit._result import Frozen
from evalkit._suite import signatures
from evalkit._suite.baseline import can_be_pinned
from evalkit._suite.outcomes import FAILING
from evalkit._suite.results import Gate, Overruling, read_measured
from evalkit._suite.rules import GateReason, GateVerdict
from evalkit._workspace import Location, Workspace

_STATEMENT, _SIGNATURE = "statement.json", "statement.sig"
_MOST_DAYS = 366


class Failure(Frozen):
    """How a gate failed. `publication` stands for the suite's version, as two branches can share a number."""

    publication: str
    subject_kind: str
    subject: str
    baseline: str | None
    reasons: tuple[GateReason, ...]
    cases: tuple[str, ...]

    def is_about(self, other: "Failure") -> bool:
        names = ("publication", "subject_kind", "subject", "baseline")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def includes(self, other: "Failure") -> bool:
        return set(other.reasons) <= set(self.reasons) and set(other.cases) <= set(self.cases)


class Statement(Failure):
    """What an admin signs. Nothing outside it counts when an override is applied."""

    gate: str
    suite: str
    suite_version: int
    reason: str
    expires: AwareDatetime


class Override(Recorded):
    """An admin's signed decision to let a failed gate pass.

    `accept` is the command that would accept the change for good, if the gate can be a baseline.
    """

    kind: Literal["override"] = "override"
    gate: str
    suite: str
    subject: str
    by: str
    reason: str
    expires: datetime
    accept: str | None

    @property
    def _scope(self) -> str:
        return self.suite


def failure_of(gate: Gate) -> Failure:
    return Failure(
        publication=gate.publication,
        subject_kind=gate.subject_kind,
        subject=gate.subject,
        baseline=gate.baseline.id if gate.baseline else None,
        reasons=tuple(reason for reason in gate.reasons if reason.verdict is GateVerdict.FAIL),
        cases=tuple(case.case_id for case in gate.cases if case.outcome in FAILING),
    )


def read_gate(ledger: Ledger, typed: str) -> Gate:
    """The gate that a person named, with its effective verdict."""
    gate = read_measured(ledger, typed)
    if not isinstance(gate, Gate):
        raise BadInputError(f"{gate.id} is a run, which has no verdict. Name a gate.")
    return Overrides(ledger, gate.suite).applied(gate.with_cases(ledger))


def override(
    record: str, *, reason: str, key: Location, days: float = 7, workspace: Location | None = None
) -> Override:
    """Overrule a failed gate, and for `days` any gate that fails no worse. `key` is an admin's SSH key."""
    ledger = Ledger(Workspace.find(workspace))
    gate = read_gate(ledger, record)
    if gate.verdict is not GateVerdict.FAIL:
        raise BadInputError(
            f"{gate.id} did not fail (its verdict is {gate.verdict}), so there is nothing to override."
        )
    if not reason.strip():
        raise BadInputError("An override needs a written reason. Say why the failure is accepted.")
    if not 0 < days <= _MOST_DAYS:
        raise BadInputError(f"--days is {days:g}. Give more than 0, and at most {_MOST_DAYS}.")
    statement = Statement(
        **dict(failure_of(gate)),
        gate=gate.id,
        suite=gate.suite,
        suite_version=gate.suite_version,
        reason=reason.strip(),
        expires=datetime.now(UTC) + timedelta(days=days),
    )
    text = canonical(statement.model_dump(mode="json")).encode()
    signature, (admins, listed_in) = signatures.sign(text, key), signatures.admins_file(ledger.workspace)
    if (by := signatures.signer(text, signature, admins)) is None:
        raise BadInputError(
            f"This key is not listed in {listed_in}, where a line is a name and then a public key. "
            "Ask an admin to override; nothing was recorded."
        )
    result = Override(
        parents=(gate.id,),
        gate=gate.id,
        suite=gate.suite,
        subject=gate.subject,
        by=by,
        reason=statement.reason,
        expires=statement.expires,
        accept=shlex.join(["evalkit", "baseline", gate.id]) if can_be_pinned(gate) else None,
    )
    return ledger.add(result, {_STATEMENT: text, _SIGNATURE: signature})


class Overrides:
    """A suite's overrides. A signature is checked when a failed gate first needs it."""

    def __init__(self, ledger: Ledger, suite: str) -> None:
        self.ledger = ledger
        self.statements: dict[str, Statement] = {}
        self.signers: dict[str, str | None] = {}
        for record in ledger.newest_first(Override, suite):
            try:
                self.statements[record.id] = Statement.model_validate(
                    json.loads(ledger.data(record.id, _STATEMENT))
                )
            except (ValueError, OSError):
                raise DamagedEvidenceError(f"reports/{record.id} holds no statement. Remove it.") from None

    def applied(self, gate: Gate, at: datetime | None = None) -> Gate:
        """The gate with the override that covers it now, or `at`; and why others about it do not."""
        if gate.verdict is not GateVerdict.FAIL or not self.statements:
            return gate
        failure, ignored = failure_of(gate.with_cases(self.ledger)), []
        for record, statement in self.statements.items():
            if not statement.is_about(failure):
                continue
            if (at or datetime.now(UTC)) >= statement.expires:
                cause = f"it expired at {statement.expires:%Y-%m-%d %H:%M} UTC."
            elif not statement.includes(failure):
                cause = "this gate has a failing reason or case that it does not cover."
            else:
                try:
                    by = self._signer(record)
                except signatures.NoSshError as error:
                    by, cause = None, str(error)
                else:
                    cause = (
                        f"it is not signed by a key in {signatures.admins_file(self.ledger.workspace)[1]}."
                    )
                if by:
                    found = Overruling(id=record, by=by, reason=statement.reason, expires=statement.expires)
                    return gate.model_copy(update={"override": found})
            ignored.append(f"{record} does not apply: {cause}")
        return gate.model_copy(update={"ignored_overrides": tuple(ignored)})

    def _signer(self, record: str) -> str | None:
        if record not in self.signers:
            statement, signature = (self.ledger.data(record, name) for name in (_STATEMENT, _SIGNATURE))
            admins, _ = signatures.admins_file(self.ledger.workspace)
            self.signers[record] = signatures.signer(statement, signature, admins)
        return self.signers[record]


def check(record: str, *, strict: bool = False, workspace: Location | None = None) -> Gate:
    """A recorded gate, with the effective verdict that it has now."""
    return read_gate(Ledger(Workspace.find(workspace)), record).model_copy(update={"strict": strict})
