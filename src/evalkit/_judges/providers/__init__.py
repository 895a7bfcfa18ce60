"""One module for each provider, under the name that judges.toml gives it.

A module has a context manager `connect(connection, access)` that gives a `Model`.
"""
