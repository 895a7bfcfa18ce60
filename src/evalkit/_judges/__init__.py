"""Live judges: their settings, the prompt, the calls and the cache. No SDK is loaded until a call is made."""

from evalkit._judges.grading import Grading, annotate_views, grade, worst_case_cost
from evalkit._judges.judge import Judge, Prompt, Reply
from evalkit._judges.pairwise import Preferences, Winner, prefer
from evalkit._judges.settings import (
    ACCESS_KEYS,
    Connection,
    Identity,
    Judges,
    JudgeSettings,
    Provider,
    load_judges,
)
from evalkit._judges.verdict import Fault, Usage, Verdict

__all__ = [
    "ACCESS_KEYS",
    "Connection",
    "Fault",
    "Grading",
    "Identity",
    "Judge",
    "JudgeSettings",
    "Judges",
    "Preferences",
    "Prompt",
    "Provider",
    "Reply",
    "Usage",
    "Verdict",
    "Winner",
    "annotate_views",
    "grade",
    "load_judges",
    "prefer",
    "worst_case_cost",
]
