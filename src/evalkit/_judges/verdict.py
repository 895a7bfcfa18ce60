"""What a judge answered. A verdict, which is all that records keep, holds no free text."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import AliasChoices, Field, model_validator

from evalkit._scales import Point
from evalkit._values.frozen import Frozen
from evalkit._values.wording import count


class Fault(StrEnum):
    """Why there is no verdict."""

    cut_off = "cut_off"
    refused = "refused"
    unreadable = "unreadable"
    conflicting = "conflicting"
    timed_out = "timed_out"
    too_long = "too_long"
    rejected = "rejected"
    unavailable = "unavailable"
    raised = "raised"
    missing = "missing"
    ungradable = "ungradable"

    @property
    def is_lasting(self) -> bool:
        """Whether it follows from the item and the judge's identity, so that asking again is no cure.

        An unreadable or rejected call may be a proxy's doing, and a function may raise in an outage.
        """
        return self in (Fault.too_long, Fault.refused, Fault.cut_off, Fault.ungradable)


class NoVerdictError(Exception):
    """One item got no verdict. The message may quote the server, so it is for the terminal only."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault, self.answer = fault, Answer(Verdict(fault=fault), message)


class Verdict(Frozen):
    """A point of a scale, or else a fault.

    `orders` has the output that a judge of a preference named with a shown first, and with b. `at` is when a
    verdict from the cache was given; it has no part in equality.
    """

    fault: Fault | None = None
    served_model: str | None = None
    passed: bool | None = None
    score: float | None = Field(default=None, ge=0, le=1)
    # Older caches call it the winner.
    label: int | float | str | None = Field(default=None, validation_alias=AliasChoices("label", "winner"))
    orders: tuple[str, str] | None = None
    at: datetime | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Verdict) and vars(self) | {"at": None} == vars(other) | {"at": None}

    def __hash__(self) -> int:
        return hash((self.fault, self.point))

    @model_validator(mode="after")
    def _is_a_verdict_or_a_fault(self) -> Self:
        if [self.passed, self.label, self.fault].count(None) != 2:
            raise ValueError("a verdict has one of `passed`, `label` and `fault`")
        return self

    @classmethod
    def of(cls, point: Point, score: float | None = None) -> Self:
        return cls(passed=point, score=score) if isinstance(point, bool) else cls(label=point)

    @classmethod
    def of_orders(cls, ab: str, ba: str) -> Self:
        return cls(label=ab if ab == ba else "tie", orders=(ab, ba))

    @property
    def point(self) -> Point | None:
        return self.label if self.passed is None else self.passed


@dataclass
class Answer:
    """The outcome of one call. The reason, or the cause of a fault, may quote the graded text."""

    verdict: Verdict
    # None if the cache did not keep it.
    reason: str | None = ""
    input_tokens: int = 0
    output_tokens: int = 0
    unmetered: bool = False

    def __post_init__(self) -> None:
        # A terminal would obey control characters.
        if self.reason:
            self.reason = " ".join("".join(c if c.isprintable() else " " for c in self.reason).split())


class Usage(Frozen):
    """`calls` counts the prompts sent, without retries; `cached`, those that the cache answered.

    `unmetered` counts the replies whose tokens the server did not report, which leaves the cost unknown.
    """

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    unmetered: int = 0

    @classmethod
    def total(cls, usages: Sequence["Usage"]) -> Self:
        parts = {name: [getattr(usage, name) for usage in usages] for name in cls.model_fields}
        return cls(**{name: sum(each) for name, each in parts.items() if None not in each})


def cost(usage: Usage) -> str:
    calls = f"{count(usage.calls, 'call')}, {usage.cached:,} from the cache"
    if usage.unmetered:
        return f"{calls}; cost unknown, as the server reported no tokens for {count(usage.unmetered, 'call')}"
    if not (usage.input_tokens or usage.output_tokens or usage.cost_usd is not None):
        return calls
    dollars = "no prices given" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
    return f"{calls}; {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out; {dollars}"
