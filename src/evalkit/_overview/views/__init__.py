"""This package's results as a person reads them. Loading a view registers it."""

from evalkit._overview.views import scorecard, workspace  # noqa: F401
