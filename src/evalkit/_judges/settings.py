"""What judges.toml holds, and which part of it is a judge's identity."""

import os
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, RootModel, computed_field, field_validator, model_validator

from evalkit._judges import providers
from evalkit._judges.function import Function, function_named, unusable
from evalkit._judges.prompt import PROMPT_VERSION
from evalkit._judges.tables import Examples
from evalkit._readers import read_toml
from evalkit._values.digest import digest
from evalkit._values.frozen import Frozen, Settings, Words
from evalkit._values.item_view import ItemView

ACCESS_KEYS = frozenset(
    {"base_url", "api_key_env", "concurrency", "timeout", "retries", "input_price", "output_price"}
)
"""How a judge is reached and paid for. Every other key is part of its identity."""

_MAX_TOKENS = 2048
_MODEL_KEYS = {"examples", "max_tokens", "temperature", "reasoning_effort", "structured_output", "base_url"}


if TYPE_CHECKING:

    class Provider(StrEnum):
        python = "python"
        recorded = "recorded"

else:
    Provider = StrEnum(
        "Provider", [*(module.name for module in iter_modules(providers.__path__)), "python", "recorded"]
    )


class Connection(Settings):
    """A model and the way to call it."""

    provider: Provider
    model: Words
    version: str | None = None
    max_tokens: int = Field(default=_MAX_TOKENS, gt=0, strict=True)
    # A new decoding setting must default to None, which leaves it out of requests and of old identities.
    temperature: float | None = Field(default=None, ge=0, le=2, strict=True)
    reasoning_effort: Words | None = None
    structured_output: bool | None = None

    base_url: Words | None = None
    api_key_env: str | None = None
    concurrency: int = Field(default=8, ge=1, le=256, strict=True)
    timeout: float = Field(default=120, gt=0, le=86_400, strict=True)
    retries: int = Field(default=3, ge=0, le=20, strict=True)
    input_price: float | None = Field(default=None, ge=0, strict=True)
    output_price: float | None = Field(default=None, ge=0, strict=True)

    @field_validator("provider", mode="before")
    @classmethod
    def _is_a_provider(cls, name: object) -> object:
        if name not in [*Provider]:
            raise ValueError(
                f'"{name}" is not allowed. It must be one of {", ".join(Provider)}. For any server with an '
                'OpenAI-compatible API, such as Ollama or Gemini, give "openai" and a base_url.'
            )
        return name

    @field_validator("structured_output")
    @classmethod
    def _false_is_unset(cls, wanted: bool | None) -> bool | None:
        return wanted or None

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("must be an address that starts with http:// or https://.")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        if name and not name.isidentifier():
            raise ValueError('must name the environment variable that holds the key, or be "" for no key.')
        return name

    @model_validator(mode="after")
    def _has_both_prices_or_neither(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither.")
        return self

    @model_validator(mode="after")
    def _has_a_function_if_python(self) -> Self:
        if (self.provider is Provider.python) != bool(getattr(self, "function", None)):
            raise ValueError(
                'provider = "python" and function = "module:name" go together: give both or neither. '
                "Only a judge can have them, not an annotator."
            )
        return self

    @property
    def asks_a_model(self) -> bool:
        return self.provider not in (Provider.recorded, Provider.python)

    @property
    def workers(self) -> int:
        """A user's function need not be safe to call from several threads."""
        unasked = self.provider is Provider.python and "concurrency" not in self.model_fields_set
        return 1 if unasked else self.concurrency

    @property
    def is_live(self) -> bool:
        return self.provider is not Provider.recorded

    @property
    def key_variable(self) -> str:
        """The environment variable that holds the key; empty if no key is needed."""
        if not self.asks_a_model:
            return (self.is_live and self.api_key_env) or ""
        return f"{self.provider.upper()}_API_KEY" if self.api_key_env is None else self.api_key_env

    def has_credential(self) -> bool:
        """Whether the key is there, or none is needed. CI sets a secret that it withholds to ""."""
        return not self.key_variable or bool(os.environ.get(self.key_variable, "").strip())

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """In USD, if the prices are known."""
        if self.input_price is None or self.output_price is None:
            return None
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6


class Identity(Frozen):
    """All that can change a judge's verdicts. Calibrations and cached verdicts belong to its `id`."""

    provider: Provider
    model: str
    version: str | None = None
    rubric: str | None = None
    decoding: dict[str, bool | int | float | str] = Field(default_factory=dict)
    prompt_version: int | None = None
    function: str | None = None
    source_sha256: str | None = None
    examples_digest: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        return digest({name: value for name, value in self if value is not None})


class JudgeSettings(Connection):
    """One table of judges.toml. The files that it names are read once, when they are first needed."""

    rubric: Words | None = None
    function: Words | None = None
    examples: Words | None = None
    _folder: Path = Path()

    @model_validator(mode="after")
    def _suits_its_provider(self) -> Self:
        if self.asks_a_model and self.rubric is None:
            raise ValueError(
                'a judge needs a rubric. Add rubric = "…", saying what the model should look for.'
            )
        if self.function and ":" not in self.function:
            raise ValueError('function must name a module and a function, as in "my_judges:grounded".')
        if self.function and (idle := self.model_dump(include=_MODEL_KEYS, exclude_defaults=True)):
            raise ValueError(f"a python judge has no use for {', '.join(idle)}. Remove that from the judge.")
        return self

    def within(self, folder: Path) -> Self:
        """Have `function` and `examples` looked for in this folder."""
        self._folder = folder
        return self

    def identity(self) -> Identity:
        """Raises BadInputError if the function's module or the examples cannot be read."""
        named = {"provider", "model", "version", "rubric", "function"}
        decoding = self.model_dump(exclude={*named, "examples", *ACCESS_KEYS}, exclude_none=True)
        if not self.asks_a_model and self.max_tokens == _MAX_TOKENS:
            del decoding["max_tokens"]  # Our default says nothing about a judge that we do not prompt.
        return Identity(
            **self.model_dump(include=named),
            decoding=decoding,
            prompt_version=PROMPT_VERSION if self.asks_a_model else None,
            source_sha256=self.source_sha256,
            examples_digest=self.example_set and self.example_set.digest(),
        )

    def ready(self) -> None:
        """Read the examples and import the function now, and not after other calls have been paid for."""
        self.identity()
        if self.function:
            self.loaded.refresh()
            with self.loaded.imported():
                pass

    @cached_property
    def example_set(self) -> Examples | None:
        return Examples.read(self._folder / self.examples) if self.examples else None

    @property
    def example_views(self) -> list[ItemView]:
        return self.example_set.views if self.example_set else []

    @cached_property
    def source_sha256(self) -> str | None:
        return function_named(self.function, self._folder).source_sha256 if self.function else None

    @cached_property
    def loaded(self) -> Function:
        """The function whose source the identity holds."""
        named, function = self.source_sha256, function_named(self.function or "", self._folder)
        if function.source_sha256 != named:
            raise unusable(str(self.function), "was edited while this command ran. Run the command again")
        return function


class Judges(RootModel[dict[str, JudgeSettings]]):
    """judges.toml: one table for each judge, under its name."""

    model_config = ConfigDict(defer_build=True)


def load_judges(path: Path) -> dict[str, JudgeSettings]:
    judges = read_toml(path, Judges).root if path.exists() else {}
    return {name: judge.within(path.absolute().parent.parent) for name, judge in judges.items()}
