"""What a judge must reach. The defaults are floors: each can only be made stricter."""

from typing import Literal, Self, get_args

from pydantic import ValidationInfo, field_validator, model_validator

from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Settings

Statistic = Literal["agreement", "kappa", "alpha", "sensitivity", "specificity"]
DecideOn = Literal["estimate", "lower_bound", "sequential"]

FEWEST_ITEMS = 16  # no interval was simulated on fewer, so no sequential study decides on fewer


class Thresholds(Settings):
    agreement: float = 0.85
    kappa: float = 0.6
    alpha: Literal[False] | float = 0.7
    family_alpha: Literal[False] | float = 0.7
    family_min_n: int = 16
    verifier_kappa: float = 0.8
    decide_on: DecideOn = "estimate"
    sensitivity: float | None = None
    specificity: float | None = None
    max_items: int | None = None

    @field_validator("agreement", "kappa", "alpha", "family_alpha", "verifier_kappa", mode="before")
    @classmethod
    def _at_least_the_floor(cls, value: object, info: ValidationInfo) -> object:
        name = str(info.field_name)
        floor = cls.model_fields[name].default
        if value is False and name.endswith("alpha"):
            return value
        if isinstance(value, bool) or not isinstance(value, int | float) or not floor <= value <= 1:
            way_out = ", or false to report it without gating on it" if name.endswith("alpha") else ""
            raise ValueError(
                f"{name} is {value!r}. A threshold can be stricter than the default but never looser, so "
                f"give a number from {floor} to 1{way_out}."
            )
        return float(value)

    @field_validator("family_min_n", mode="before")
    @classmethod
    def _gates_no_fewer_families(cls, value: object) -> object:
        most = cls.model_fields["family_min_n"].default
        if type(value) is not int or not 1 <= value <= most:
            raise ValueError(
                f"family_min_n is {value!r}, the size from which a family of items is checked by itself. It "
                f"can be lowered but not raised. Give a whole number from 1 to {most}."
            )
        return value

    @field_validator("sensitivity", "specificity", mode="before")
    @classmethod
    def _a_share(cls, value: object, info: ValidationInfo) -> object:
        if value is None or (
            not isinstance(value, bool) and isinstance(value, int | float) and 0 < value <= 1
        ):
            return value
        raise ValueError(f"{info.field_name} is {value!r}. Give a share above 0 and at most 1, such as 0.9.")

    @field_validator("max_items", mode="before")
    @classmethod
    def _enough_to_decide_on(cls, value: object) -> object:
        if value is None or (type(value) is int and value >= FEWEST_ITEMS):
            return value
        raise ValueError(f"max_items is {value!r}. Give a whole number, {FEWEST_ITEMS} or more.")

    @model_validator(mode="after")
    def _a_sequential_study_has_an_end(self) -> Self:
        if (self.decide_on == "sequential") != (self.max_items is not None):
            raise ValueError(
                'decide_on = "sequential" and max_items go together. Give both, such as max_items = 300, '
                "or neither."
            )
        return self

    @property
    def overall(self) -> dict[Statistic, float]:
        """What each gated statistic of all the items must reach."""
        return {name: floor for name in get_args(Statistic) if (floor := getattr(self, name))}

    @property
    def ungated(self) -> str:
        """In words, the checks that are switched off."""
        names = {"overall α": self.alpha, "α by family": self.family_alpha}
        return " and ".join(name for name, threshold in names.items() if threshold is False)

    @property
    def on_estimates(self) -> Self:
        return self.model_copy(update={"decide_on": "estimate", "max_items": None})

    def raised(self, **floors: float | None) -> Self:
        """These thresholds with some raised for one run."""
        given = {name: value for name, value in floors.items() if value is not None}
        for name, value in given.items():
            if not getattr(self, name) <= value <= 1:
                raise BadInputError(
                    f"--{name} is {value}, but the study registered {getattr(self, name)}, and a threshold "
                    f"cannot be lowered. Give a number from {getattr(self, name)} to 1. Nothing was recorded."
                )
        return self.model_copy(update=given)
