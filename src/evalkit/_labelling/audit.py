"""Resolving disagreements."""

from collections.abc import Sequence

from evalkit._labelling.jupyterlab import open_lab
from evalkit._labelling.progress import Progress, Work
from evalkit._labelling.queue import Slot
from evalkit._labelling.session import Session
from evalkit._labelling.spot_check import SpotCheck
from evalkit._scales import Point
from evalkit._study.answers import why_not_resolve
from evalkit._study.gold import State
from evalkit._study.labels import Label, Origin
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace


def audit(
    study: str,
    *,
    annotator: str,
    spot_check: int | None = None,
    item: str | None = None,
    workspace: Location | None = None,
    browser: bool = True,
    port: int | None = None,
) -> Progress:
    """Open the audit notebook in JupyterLab until Ctrl-C, to resolve disagreements or check AI gold.

    Parameters
    ----------
    study
        The study's name.
    annotator
        A human annotator in the protocol.
    spot_check
        Label this many items of AI gold, blind, in place of resolving disagreements.
    item
        Open only the item with this id, to resolve it even if it is settled.
    workspace
        Default: the nearest folder with protocols/.
    browser
        Whether to open a browser. The address is printed either way.
    port
        JupyterLab's port. Default: the first free one from 8888.

    Returns
    -------
    Progress
        How far the annotator has come.

    Examples
    --------
    >>> evalkit.audit("support-answers", annotator="you", spot_check=20)  # doctest: +SKIP
    """
    session = audit_session(Workspace.find(workspace), study, annotator, spot_check, item)
    return open_lab(session, "audit", browser, port, spot_check=spot_check, item=item)


def audit_session(
    workspace: Workspace, study: str, annotator: str, spot_check: int | None = None, item: str | None = None
) -> Session:
    if spot_check is None:
        return (
            Audit(workspace, study, annotator) if item is None else Review(workspace, study, annotator, item)
        )
    if item is not None:
        raise BadInputError("A spot check draws its own items. Give --spot-check or --item, not both.")
    return SpotCheck(workspace, study, annotator, spot_check)


class Audit(Session):
    work = Work.AUDIT

    def __init__(self, workspace: Workspace, study: str, annotator: str) -> None:
        # For each answer given in this session, what stood beside it then.
        self._answered_beside: dict[Slot, list[Label]] = {}
        super().__init__(workspace, study, annotator)

    def _is_blocked(self, slot: Slot) -> bool:
        return self._state(slot) is State.UNRESOLVED

    def _is_open(self, slot: Slot) -> bool:
        # Only its author can withdraw a conflicting resolution, so asking again at once would not help.
        return self._is_blocked(slot) and (
            not self._own(slot) or self._answered_beside.get(slot) != self._beside(slot)
        )

    def _is_done(self, slot: Slot) -> bool:
        return any(line.origin is not Origin.SPOT_CHECK for line in self._own(slot))

    def _beside(self, slot: Slot) -> list[Label]:
        labels = self.study.labels
        others = [x for x in labels.live(*slot, resolutions=True) if x.annotator != self.annotator]
        return labels.live(*slot) + others

    def _reveal(self, slot: Slot) -> Sequence[Label]:
        self._shown = self._beside(slot)
        return self._shown

    def _may_exclude(self, slot: Slot) -> bool:
        return why_not_resolve(self.study, slot.task_id, self.annotator, None, slot.criterion) is None

    def _lines(self, slot: Slot, label: Point | None, rationale: str) -> list[Label]:
        if not rationale:
            raise BadInputError("A resolution needs a reason. Write down why.")
        self._answered_beside[slot] = self._shown
        return self._answer_lines(slot, label, rationale, [x for x in self._shown if not x.is_resolution])

    def _after_answer(self, slot: Slot) -> str:
        if not self._is_blocked(slot) or not (own := self._own(slot)):
            return ""
        if self._is_open(slot):
            return " Someone answered this item meanwhile, so look at it once more."
        others = {x.annotator for x in self._shown if x.is_resolution and x.label != own[-1].label}
        people = some(filter(self.study.protocol.is_person, others))
        return f" It stays unresolved until you and {people} resolve it the same way."


class Review(Audit):
    """The audit of one item, which is open until it is answered or skipped here, even if it was settled."""

    def __init__(self, workspace: Workspace, study: str, annotator: str, item: str) -> None:
        self._item = item
        super().__init__(workspace, study, annotator)
        if not self._queue.open:
            raise BadInputError(f'"{item}" still lacks labels. Have it labelled blind first.')

    def _in_order(self) -> list[str]:
        if self._item not in self.study.items:
            raise BadInputError(f'"{self._item}" is not in the pack. Ids are text as typed; fix the id.')
        return [self._item]

    def _is_open(self, slot: Slot) -> bool:
        if slot in self._queue.skipped or (slot in self._answered_beside and self._own(slot)):
            return super()._is_open(slot)
        return self._state(slot) is not State.INCOMPLETE

    def _skip(self, slot: Slot) -> str:
        said = super()._skip(slot)
        return said if self._is_open(slot) else "Left as it is."
