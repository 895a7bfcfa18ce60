"""A study's protocol, as written in `protocols/<study>.toml`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from evalkit._judges import ACCESS_KEYS, Connection, JudgeSettings, Provider
from evalkit._scales import GoldRule, scale_of
from evalkit._study.criterion import Criterion, CriterionKeys
from evalkit._study.thresholds import Thresholds
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Count, Settings, Words
from evalkit._values.wording import count, some
from evalkit._workspace import checked_name


class Person(Settings):
    kind: Literal["human"]
    withdrawn: Words | None = None


class ModelAnnotator(Connection):
    """Without a provider, its labels are made elsewhere and imported."""

    kind: Literal["model"]
    provider: Provider = Provider.recorded
    stance: Literal["neutral", "sceptical"] = "neutral"
    withdrawn: Words | None = None


Annotator = Annotated[Person | ModelAnnotator, Field(discriminator="kind")]


class Protocol(CriterionKeys):
    subject_models: tuple[Words, ...]
    verifier: Words | None = None
    labels_per_item: Count | None = None
    limitations: tuple[Words, ...] = ()
    annotators: Annotated[dict[str, Annotator], Field(min_length=1)]
    strata: dict[str, Count] = {}
    thresholds: Thresholds = Thresholds()
    dev_share: float | None = Field(default=None, ge=0, lt=1)
    max_fault_rate: float | None = Field(default=None, ge=0, le=0.05)
    criteria: dict[str, CriterionKeys] | None = Field(default=None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _thresholds_are_defaults(cls, data: Any) -> Any:
        """Key by key, before a criterion's missing thresholds become the floors."""
        if not isinstance(data, dict) or not isinstance(criteria := data.get("criteria"), dict):
            return data
        top, merged = data.get("thresholds"), dict(criteria)
        for name, keys in criteria.items():
            if isinstance(top, dict) and isinstance(keys, dict) and isinstance(keys.get("thresholds"), dict):
                merged[name] = keys | {"thresholds": top | keys["thresholds"]}
        return data | {"criteria": merged}

    @field_validator("annotators")
    @classmethod
    def _each_can_have_a_file(cls, annotators: dict[str, Annotator]) -> dict[str, Annotator]:
        taken = {"pack"}
        for name in annotators:
            if checked_name("an annotator", name).casefold() in taken:
                raise ValueError(
                    f'labels by "{name}" would share a file with the pack or another annotator. Rename it'
                )
            taken.add(name.casefold())
        return annotators

    @model_validator(mode="after")
    def _can_be_carried_out(self) -> Self:
        if (self.labels_per_item or 1) > len(self.annotators):
            raise ValueError(
                f"labels_per_item is {self.labels_per_item}, but the protocol lists only "
                f"{count(len(self.annotators), 'annotator')}. Add annotators, or lower labels_per_item."
            )
        if len({criterion.scale.paired for criterion in self.by_criterion.values()}) > 1:
            raise ValueError(
                "a preference compares two outputs, unlike the other criteria. Give it a study of its own."
            )
        if len({one.thresholds.decide_on == "sequential" for one in self.by_criterion.values()}) > 1:
            raise ValueError('criteria share their items, so set decide_on = "sequential" on all or none.')
        if self.verifier in self.judge_names:
            raise ValueError(
                f'"{self.verifier}" is the verifier, which checks the labels. Take it out of judges.'
            )
        for model in self.subject_models:
            if name := self.annotator_using(model):
                raise ValueError(
                    f'annotator "{name}" is the model that wrote the outputs, {model}, so it would label '
                    "its own work. Choose another annotator."
                )
        return self

    @cached_property
    def by_criterion(self) -> dict[str | None, Criterion]:
        if not self.criteria:
            return {None: self._criterion(None, self)}
        return {name: self._criterion(name, keys) for name, keys in self.criteria.items()}

    def _criterion(self, name: str | None, own: CriterionKeys) -> Criterion:
        prefix = "" if name is None else f"criteria.{checked_name('a criterion', name)}."
        keys = dict(self) | {key: value for key, value in own if value is not None}
        for key in ("question", "rubric"):
            if keys[key] is None:
                raise ValueError(f'the key "{prefix}{key}" is missing. Add it.')
        try:
            scale = scale_of(keys["scale"], keys["tolerance"], keys["ordered"])
        except ValueError as error:
            raise ValueError(f"{prefix}scale: {error}") from None
        thresholds: Thresholds = keys["thresholds"]
        gold: GoldRule = keys["gold"] or "unanimous"
        if not scale.ordered and (own.gold == "median" or own.tolerance):
            raise ValueError(
                f'{prefix}tolerance and gold = "median" need ordered points, as in scale = [1, 2, 3]. '
                "Set such a scale, or remove them."
            )
        if own.ordered is not None and isinstance(keys["scale"] or "", str):
            raise ValueError(
                f"{prefix}ordered is for a scale that lists its answers, as in scale = [1, 2, 3]. "
                "Set such a scale, or remove ordered."
            )
        for rate in {"sensitivity", "specificity"} - {*scale.statistics}:
            if getattr(thresholds, rate, None) is not None:
                raise ValueError(f"{prefix}thresholds.{rate} needs the pass/fail scale. Remove it.")
        if self.max_fault_rate and any(scale.agrees(x, scale.wrong_answer(x)) for x in scale.points):
            raise ValueError(
                f"{prefix}tolerance is so wide that on some items every answer is right, even a failed call "
                "to the judge. Lower tolerance, or remove max_fault_rate so that no failed call is allowed."
            )
        gold = "majority" if gold == "median" and not scale.ordered else gold
        return Criterion(
            name, keys["question"], keys["rubric"], scale, gold, keys["judges"] or (), thresholds
        )

    def criterion(self, name: str | None) -> Criterion:
        """The criterion that a person named. A study's only one need not be named."""
        if name is None and len(self.by_criterion) == 1:
            (name,) = self.by_criterion
        if name not in self.by_criterion:
            cause = (
                "No criterion is named, as with --criterion"
                if name is None
                else f'The study has no criterion "{name[:80]}"'
            )
            way_out = f"Choose from: {some(self.criteria, 20)}" if self.criteria else "Leave it out"
            raise BadInputError(f"{cause}. {way_out}.")
        return self.by_criterion[name]

    @property
    def judge_names(self) -> list[str]:
        """The judges of all criteria."""
        return [*dict.fromkeys(name for one in self.by_criterion.values() for name in one.judges)]

    @property
    def paired(self) -> bool:
        """Whether an item has two outputs."""
        return any(criterion.scale.paired for criterion in self.by_criterion.values())

    @property
    def wording(self) -> dict[str | None, str]:
        return {name: criterion.wording for name, criterion in self.by_criterion.items()}

    @property
    def withdrawn(self) -> dict[str, str]:
        """Those whose labels count for nothing, and why."""
        return {name: one.withdrawn for name, one in self.annotators.items() if one.withdrawn}

    @property
    def humans(self) -> list[str]:
        """Withdrawn ones too."""
        return [*filter(self.is_person, self.annotators)]

    @property
    def people(self) -> list[str]:
        """Those who may label."""
        return [name for name in self.humans if name not in self.withdrawn]

    def is_person(self, annotator: str) -> bool:
        return isinstance(self.annotators.get(annotator), Person)

    def annotator(self, name: str) -> Annotator:
        if name not in self.annotators:
            raise BadInputError(
                f'"{name}" is not a registered annotator. Choose from: {some(self.annotators, 20)}; '
                "or add them to the protocol and run `evalkit register STUDY --amend WHY`."
            )
        if why := self.annotators[name].withdrawn:
            raise BadInputError(
                f'"{name}" was withdrawn from this study ({why}), which is final. To let that person label '
                "afresh, add them to the protocol under another name."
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
            raise BadInputError(
                f'"{name}" is this study\'s verifier, which checks the labels, so it cannot also be a judge '
                "that is tested on them. Choose another judge."
            )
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
        return terms | {key: sorted(set(terms[key])) for key in ("judges", "subject_models") if key in terms}

    def changes_from(self, earlier: "Protocol", *, people_aside: bool = False) -> list[str]:
        """The keys that differ. Adding a person and withdrawing an annotator can be left aside."""
        now, then = self.terms(), earlier.terms()
        for name in self.annotators if people_aside else ():
            if name not in earlier.withdrawn:
                now["annotators"][name].pop("withdrawn", None)
            if name not in earlier.annotators and self.is_person(name):
                del now["annotators"][name]
        return [key for key in now | then if now.get(key) != then.get(key)]


def require_one_criterion_each(judges: Mapping[str | None, Mapping[str, JudgeSettings]]) -> None:
    """Given each criterion's judges."""
    served: dict[str, str | None] = {}
    for criterion, named in judges.items():
        for name, judge in named.items():
            if judge.is_live and (other := served.setdefault(judge.identity().id, criterion)) != criterion:
                raise BadInputError(
                    f'Judge "{name}" has one rubric, so it cannot serve both {other} and {criterion}. '
                    "Give each criterion its own `judges`."
                )


def _same_model(a: str, b: str) -> bool:
    """`openai/GPT-4` and `gpt-4:latest` are two spellings of one model."""
    one, other = (name.strip().casefold().rpartition("/")[2].removesuffix(":latest") for name in (a, b))
    return one == other
