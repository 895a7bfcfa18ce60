"""A study's protocol, as written in `protocols/<study>.toml`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from evalkit._errors import BadInputError
from evalkit._judges import ACCESS_KEYS, Connection, JudgeSettings, Provider
from evalkit._result import Settings
from evalkit._study.thresholds import Thresholds
from evalkit._wording import some
from evalkit._workspace import checked_name

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1)]


class Person(Settings):
    kind: Literal["human"]


class ModelAnnotator(Connection):
    """Without a provider, its labels are made elsewhere and imported."""

    kind: Literal["model"]
    provider: Provider = Provider.recorded
    stance: Literal["neutral", "sceptical"] = "neutral"


Annotator = Annotated[Person | ModelAnnotator, Field(discriminator="kind")]


class Protocol(Settings):
    question: Words
    rubric: Words
    subject_models: tuple[Words, ...]
    judges: Annotated[tuple[Words, ...], Field(min_length=1)]
    verifier: Words | None = None
    labels_per_item: Count | None = None
    limitations: tuple[Words, ...] = ()
    annotators: Annotated[dict[str, Annotator], Field(min_length=1)]
    strata: dict[str, Count] = {}
    thresholds: Thresholds = Thresholds()

    @field_validator("annotators")
    @classmethod
    def _each_can_have_a_file(cls, annotators: dict[str, Annotator]) -> dict[str, Annotator]:
        taken = {"pack"}
        for name in annotators:
            if checked_name("an annotator", name).casefold() in taken:
                raise ValueError(f'"{name}" would share a file with the pack or another annotator. Rename it')
            taken.add(name.casefold())
        return annotators

    @model_validator(mode="after")
    def _can_be_carried_out(self) -> Self:
        if (self.labels_per_item or 1) > len(self.annotators):
            raise ValueError(
                f"labels_per_item is {self.labels_per_item}, but the annotators number "
                f"{len(self.annotators)}. Add annotators or lower it."
            )
        if self.verifier in self.judges:
            raise ValueError(f'"{self.verifier}" is the verifier, so it cannot be a judge too.')
        for model in self.subject_models:
            if name := self.annotator_using(model):
                raise ValueError(
                    f'annotator "{name}" is the subject\'s model, {model}, so its labels would not be '
                    "independent. Choose another annotator."
                )
        return self

    def is_person(self, annotator: str) -> bool:
        return isinstance(self.annotators.get(annotator), Person)

    def annotator(self, name: str) -> Annotator:
        if name not in self.annotators:
            raise BadInputError(
                f'"{name}" is not a registered annotator. Choose from: {some(self.annotators, 20)}; '
                "or add them to the protocol and run `evalkit register --amend`."
            )
        return self.annotators[name]

    def annotator_using(self, model: str) -> str | None:
        for name, annotator in self.annotators.items():
            if isinstance(annotator, ModelAnnotator) and _same_model(annotator.model, model):
                return name
        return None

    def has_subject(self, model: str) -> bool:
        return any(_same_model(subject, model) for subject in self.subject_models)

    def admit(self, name: str, judges: Mapping[str, JudgeSettings]) -> JudgeSettings:
        """A judge's settings, if this study may measure it."""
        if name not in judges:
            raise BadInputError(
                f'protocols/judges.toml has no judge "{name}". Add it, or choose from: {some(judges, 20)}.'
            )
        if name == self.verifier:
            raise BadInputError(f'"{name}" is this study\'s verifier, so it cannot be a judge too.')
        if annotator := self.annotator_using(judges[name].model):
            raise BadInputError(
                f'Judge "{name}" and annotator "{annotator}" are the same model, {judges[name].model}: '
                "it would be measured against its own labels. Choose another judge or annotator."
            )
        return judges[name]

    def frozen(self, default_labels_per_item: int | None = None) -> Self:
        """What a registration keeps: defaults filled in, and no address, key or price."""
        per_item = self.labels_per_item or default_labels_per_item or min(2, len(self.annotators))
        annotators = {
            name: type(annotator).model_validate(annotator.model_dump(exclude=set(ACCESS_KEYS)))
            for name, annotator in self.annotators.items()
        }
        return self.model_copy(update={"labels_per_item": per_item, "annotators": annotators})

    def terms(self) -> dict[str, Any]:
        """The protocol in one spelling, for comparing and hashing."""
        access = {"annotators": {"__all__": set(ACCESS_KEYS)}}
        terms = self.model_dump(mode="json", exclude=access, exclude_none=True)
        return terms | {key: sorted(set(terms[key])) for key in ("judges", "subject_models")}

    def changes_from(self, earlier: "Protocol", *, added_people_aside: bool = False) -> list[str]:
        """The keys that differ."""
        now, then = self.terms(), earlier.terms()
        if added_people_aside:
            for name in self.annotators.keys() - earlier.annotators.keys():
                if self.is_person(name):
                    del now["annotators"][name]
        return [key for key in now | then if now.get(key) != then.get(key)]


def _same_model(a: str, b: str) -> bool:
    """`openai/GPT-4` and `gpt-4:latest` are two spellings of one model."""
    one, other = (name.strip().casefold().rpartition("/")[2].removesuffix(":latest") for name in (a, b))
    return one == other
