"""This package's results as a person reads them. Loading a view registers it."""

from evalkit._study.views import develop, evidence, plan, steps, verdict  # noqa: F401
