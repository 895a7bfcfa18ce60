"""Evidence on disk: frozen records, and files of append-only lines."""

from evalkit._ledger.commits import workspace_at
from evalkit._ledger.records import Ledger, Recorded
from evalkit._ledger.rendering import Render

__all__ = ["Ledger", "Recorded", "Render", "workspace_at"]
