"""Judges, with or without a workspace: make one from the keys of judges.toml, and grade a table."""

from evalkit._judges.judge import Judge
from evalkit._values.item_view import ItemView

__all__ = ["ItemView", "Judge"]
