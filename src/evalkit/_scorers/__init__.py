"""Scorers: rules, plug-ins, and the name under which a judge scores."""

from evalkit._scorers.lookup import LLM_JUDGE, scorer_named
from evalkit._scorers.scorer import Case, Score, Scorer, UnusableCaseError

__all__ = ["LLM_JUDGE", "Case", "Score", "Scorer", "UnusableCaseError", "scorer_named"]
