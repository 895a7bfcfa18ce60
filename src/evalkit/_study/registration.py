"""A frozen protocol."""

from typing import Literal

from evalkit._judges import Identity
from evalkit._ledger import Recorded
from evalkit._study.protocol import Protocol

NOTEBOOK = "calibrate.ipynb"


class Registration(Recorded):
    """A study's protocol, judges and calibration notebook, as frozen.

    Attributes
    ----------
    protocol, judges
        The protocol with its defaults filled in, and each judge's identity.
    amendment, changes
        Why this registration replaces an earlier one, and in which keys.
    unchanged
        The study was registered like this already, so nothing was recorded.

    Examples
    --------
    >>> evalkit.register("support-answers").protocol.thresholds.agreement
    0.85
    """

    _not_stored = frozenset({"unchanged"})

    kind: Literal["registration"] = "registration"
    study: str
    protocol: Protocol
    protocol_sha256: str
    notebook_sha256: str
    judges: dict[str, Identity]
    amendment: str | None = None
    changes: tuple[str, ...] = ()
    unchanged: bool = False

    @property
    def _scope(self) -> str:
        return self.study
