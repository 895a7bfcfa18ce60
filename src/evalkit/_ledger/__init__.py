"""Evidence on disk: frozen records, and files of append-only lines."""

from evalkit._ledger.records import Ledger, Recorded, Render

__all__ = ["Ledger", "Recorded", "Render"]
