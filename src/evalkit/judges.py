"""Judges, with or without a workspace: make one from the keys of judges.toml, and grade a table."""

from evalkit._item_view import ItemView
from evalkit._judges.judge import Judge

__all__ = ["ItemView", "Judge"]
