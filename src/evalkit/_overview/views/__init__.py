"""This package's results as a person reads them. Loading a view registers it."""

from evalkit._overview.views import scorecard, start, workspace  # noqa: F401
