"""What is kept of a judge's work. None of it is free text."""

from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from evalkit._result import Frozen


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
    missing = "missing"
    ungradable = "ungradable"


class NoVerdictError(Exception):
    """One item got no verdict. The message may quote the server, so it is for the terminal only."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault


class Answer(Frozen):
    """The outcome of one call."""

    fault: Fault | None = None
    served_model: str | None = None


class Verdict(Answer):
    """Pass or fail, or else a fault."""

    passed: bool | None = None
    score: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _is_a_verdict_or_a_fault(self) -> Self:
        if (self.passed is None) == (self.fault is None):
            raise ValueError("a verdict has either `passed` or `fault`")
        return self


class Position(StrEnum):
    first = "first"
    second = "second"
    tie = "tie"


class Choice(Answer):
    """The better of two attempts, by the order in which they were shown, or else a fault."""

    winner: Position | None = None


class Usage(Frozen):
    """`calls` counts the prompts sent, without retries; `cached`, those that the cache answered."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
