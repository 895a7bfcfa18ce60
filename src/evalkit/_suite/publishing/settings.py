"""A suite's settings, as written in `protocols/suites/<suite>.toml`."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, model_validator

from evalkit._values.frozen import Count, Settings, Words

LLM_JUDGE = "llm_judge"
JUDGE_KEYS = ("judge", "study", "criterion", "min_rating", "pass_labels")

Share = Annotated[float, Field(strict=True, ge=0, le=1)]


class _Judged(Settings):
    judge: Words | None = None
    study: Words | None = None
    criterion: Words | None = None
    min_rating: StrictInt | StrictFloat | Words | None = None
    pass_labels: tuple[Words, ...] | None = None


class CheckSettings(_Judged):
    scorer: Words
    column: Words | None = None
    expected: str | None = None
    pass_threshold: Share | None = None

    @model_validator(mode="after")
    def _has_only_keys_that_it_uses(self) -> Self:
        if self.column and self.expected is not None:
            raise ValueError("this check has both `column` and `expected`. Remove one of them.")
        if self.scorer != LLM_JUDGE and (
            idle := [key for key in JUDGE_KEYS if getattr(self, key) is not None]
        ):
            raise ValueError(f'`{idle[0]}` is for scorer = "{LLM_JUDGE}". Remove it, or change the scorer.')
        return self


class FamilySettings(Settings):
    pass_threshold: Share


class SuiteSettings(_Judged):
    scorer: Words | None = None
    pass_threshold: Share
    regression_threshold: Share
    regression_test: Literal["threshold", "paired"] = "threshold"
    max_error_rate: Share = 0.0
    sample_size: Count | None = None
    seed: Annotated[str, Field(coerce_numbers_to_str=True)] = ""
    budget_usd: Annotated[float, Field(strict=True, ge=0)] | None = None
    accept_ai_gold: StrictBool = False
    trials: Annotated[Count, Field(le=1000)] | None = None
    pass_on: Literal["all", "any"] = "all"
    drift_items: Count | None = None
    max_calibration_days: Annotated[float, Field(strict=True, gt=0)] | None = None
    checks: dict[Words, CheckSettings] = {}
    families: dict[Words, FamilySettings] = {}

    @model_validator(mode="after")
    def _has_one_way_to_score(self) -> Self:
        if self.scorer and self.checks:
            raise ValueError(
                "[checks] take the place of `scorer`. Move the scorer into a [checks.NAME] table."
            )
        if not (self.scorer or self.checks):
            raise ValueError(
                'the key "scorer" is missing. Add it, as in scorer = "contains", or add [checks].'
            )
        return self

    def check(self, name: str) -> CheckSettings:
        """The check of this name; without checks, the scorer. The suite's keys are its judge's defaults."""
        own = self.checks.get(name) or CheckSettings(scorer=name)
        if own.scorer != LLM_JUDGE:
            return own
        return own.model_copy(
            update={key: getattr(self, key) for key in JUDGE_KEYS if getattr(own, key) is None}
        )
