"""A suite's settings, as written in `protocols/suites/<suite>.toml`."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from evalkit._result import Settings
from evalkit._study.protocol import Count, Words

Share = Annotated[float, Field(strict=True, ge=0, le=1)]


class SuiteSettings(Settings):
    scorer: Words
    pass_threshold: Share
    regression_threshold: Share
    regression_test: Literal["threshold", "paired"] = "threshold"
    judge: Words | None = None
    study: Words | None = None
    max_error_rate: Share = 0.0
    sample_size: Count | None = None
    seed: Annotated[str, Field(coerce_numbers_to_str=True)] = ""
    budget_usd: Annotated[float, Field(strict=True, ge=0)] | None = None
    accept_ai_gold: StrictBool = False
