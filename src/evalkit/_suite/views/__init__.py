"""This package's results as a person reads them. Loading a view registers it."""

from evalkit._suite.views import evidence, steps, verdict  # noqa: F401
