"""One thing that a study asks about each item."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import Field, StrictBool

from evalkit._scales import GoldRule, Scale, WrittenScale
from evalkit._study.thresholds import Thresholds
from evalkit._values.digest import digest
from evalkit._values.frozen import Settings, Words


class CriterionKeys(Settings):
    """The keys that a protocol has at its top, and again under each of its `[criteria]`.

    Those that are not set stay None, which keeps them out of the protocol's hash.
    """

    question: Words | None = None
    rubric: Words | None = None
    scale: WrittenScale | None = None
    ordered: StrictBool | None = None
    gold: GoldRule | None = None
    tolerance: int | None = Field(default=None, strict=True, ge=0)
    judges: tuple[Words, ...] | None = None
    thresholds: Thresholds | None = None


@dataclass(frozen=True)
class Criterion:
    """A criterion with the protocol's defaults filled in. A study without `[criteria]` has one, unnamed."""

    name: str | None
    question: str
    rubric: str
    scale: Scale
    gold: GoldRule
    judges: tuple[str, ...]
    thresholds: Thresholds

    @property
    def asks(self) -> tuple[str, str]:
        """The question and the rubric, however their lines are broken."""
        return " ".join(self.question.split()), " ".join(self.rubric.split())

    @cached_property
    def wording(self) -> str:
        """A hash of the question, the rubric and the scale. Labels and standings belong to one."""
        return digest([self.asks, self.scale.name, self.scale.points])

    @property
    def place(self) -> str:
        """For a message about it."""
        return f" on {self.name}" if self.name else ""
