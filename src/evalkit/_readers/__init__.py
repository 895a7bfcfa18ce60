"""The one way in for users' tables and TOML files."""

from evalkit._readers.columns import Role
from evalkit._readers.sources import Columns, Source, Sources, read_table
from evalkit._readers.table import Table
from evalkit._readers.toml import read_toml

__all__ = ["Columns", "Role", "Source", "Sources", "Table", "read_table", "read_toml"]
