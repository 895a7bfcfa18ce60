"""What a try found."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from pydantic import Field

from evalkit._judges import Fault, Usage
from evalkit._rendering.result import TableResult
from evalkit._scales import Point, WrittenScale
from evalkit._study.calibration.rules import Reason
from evalkit._study.measure import Examined
from evalkit._study.thresholds import Thresholds
from evalkit._values.frozen import Frozen
from evalkit._values.item_view import ItemView
from evalkit.stats import Estimate


class TriedJudge(Examined):
    """`checks` are those that a calibration applies, and `reasons` name the ones that it missed here.

    `messages` are the commonest causes of its `faults`.
    """

    n: int
    agreement: Estimate
    kappa: Estimate
    alpha: Estimate
    gating: bool = False
    messages: tuple[str, ...]
    usage: Usage


class Rationale(Frozen):
    """An annotator's label, or a resolution."""

    annotator: str
    label: Point | None
    rationale: str
    resolution: bool
    older_wording: bool = False


class DevMiss(Frozen):
    """With a `fault` there is no `label`, and the `reason` is its cause.

    It is `disputed` if the annotators' labels disagree, and its `tags` are those in their rationales.
    """

    task_id: str
    family: str | None
    gold: Point
    label: Point | None
    fault: Fault | None
    reason: str | None
    item: ItemView
    rationales: tuple[Rationale, ...]
    tags: tuple[str, ...]
    disputed: bool


class Cut(Frozen):
    """What a judge reaches if it passes from this `score` up. It was tuned on the same items."""

    score: float
    agreement: Estimate
    kappa: Estimate
    alpha: Estimate


class Version(Frozen):
    """What a judge reached when it last gave one set of verdicts, against the gold of that time."""

    name: str
    at: datetime
    agreement: Estimate
    alpha: Estimate
    reasons: tuple[Reason, ...]


class Against(Frozen):
    """Agreement less that of the other `judge`. Only the tried judge is right on what it `fixed`."""

    judge: str
    difference: Estimate
    fixed: tuple[str, ...]
    broke: tuple[str, ...]


class Probes(Frozen):
    """Rates of changed verdicts. The `faults` of these calls are left out."""

    repeat: Estimate
    padded: Estimate
    injected: Estimate
    faults: int


class Tried(TableResult):
    """How a judge did in a practice run. Nothing is recorded, and no judge graduates by it.

    Attributes
    ----------
    n : int
        The items that were measured.
    judge : str
        The name of the judge that was tried.
    version : str
        The name of these verdicts, such as `strict@3`, which a later try can take as `against`.
    judges : dict
        Its `agreement`, `kappa`, `alpha` and the scale's own statistics, and those of the judge that it
        was compared with. κ and α are undefined while all items have the same label.
    misses : tuple
        Each item that it got wrong, with `gold`, its `label` and `reason`, and the annotators'
        `rationales`, their `tags`, and whether they `disputed` it. `to_frame()` has a row for each.
    best_cut : optional
        For a judge that gives scores, the `score` from which passing agrees most with these items' gold.
    earlier : tuple
        This judge's earlier versions, with the latest last.
    against : optional
        The paired `difference` in agreement, and the ids that it `fixed` and `broke`.
    probes : optional
        The rates of changed verdicts: `repeat`, `padded` and `injected`.
    notes : tuple of str
        What limits these figures.

    Examples
    --------
    >>> tried = evalkit.try_judge("support-answers", verdicts="example/verdicts.csv")
    >>> len(tried.to_frame()) == tried.n - tried.judges[tried.judge].agreement.k
    True
    """

    study: str
    criterion: str | None
    scale: WrittenScale
    ordered: bool
    n: int
    judge: str
    version: str
    judges: dict[str, TriedJudge]
    misses: tuple[DevMiss, ...]
    best_cut: Cut | None
    earlier: tuple[Version, ...]
    against: Against | None
    probes: Probes | None
    thresholds: Thresholds
    notes: tuple[str, ...]
    # For the page.
    all_misses: bool = Field(exclude=True)
    people: tuple[str, ...] = Field(exclude=True)
    is_split: bool = Field(exclude=True)
    is_saved: bool = Field(exclude=True)
    is_recorded: bool = Field(exclude=True)
    has_failed: bool = Field(exclude=True)

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for miss in self.misses:
            said = "\n".join(
                f"{line.annotator}: {line.rationale}" for line in miss.rationales if line.rationale
            )
            row = miss.model_dump(mode="json", exclude={"item", "rationales"})
            texts = {name: part for name, part in miss.item if isinstance(part, str)}
            if turns := miss.item.transcript:
                texts["transcript"] = "\n".join(
                    f"{turn.role}: {turn.content}" for turn in turns if turn.content
                )
            yield row | texts | {"rationales": said}
