"""Blind labelling: each person's own order, and no sight of anyone else's label."""

from evalkit._labelling.jupyterlab import open_lab
from evalkit._labelling.progress import Progress, Work
from evalkit._labelling.queue import Slot
from evalkit._labelling.session import Session
from evalkit._scales import Point
from evalkit._study.gold import State
from evalkit._study.labels import Label, Origin
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace


def label(
    study: str,
    *,
    annotator: str,
    workspace: Location | None = None,
    browser: bool = True,
    port: int | None = None,
) -> Progress:
    """Open the labelling notebook in JupyterLab until Ctrl-C.

    Parameters
    ----------
    study
        The study's name.
    annotator
        A human annotator in the protocol.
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
    >>> evalkit.label("support-answers", annotator="you")  # doctest: +SKIP
    """
    return open_lab(Labelling(Workspace.find(workspace), study, annotator), "label", browser, port)


def labellers(study: Study, slot: Slot) -> set[str]:
    return {line.annotator for line in study.labels.live(*slot)}


class Labelling(Session):
    work = Work.LABEL

    def _in_order(self) -> list[str]:
        # The order starts after the item that was last labelled here. So what was skipped
        # before it stays at the end when the screen is opened again, with nothing to store.
        order, items = super()._in_order(), self.study.items
        mine = [
            (line.at, line.task_id)
            for line in self.study.labels.by_id.values()
            if (line.annotator, line.origin) == (self.annotator, Origin.NOTEBOOK)
            and not (line.supersedes or line.is_resolution)
            and line.task_id in items
        ]
        start = order.index(max(mine)[1]) if mine else 0
        return order[start:] + order[:start]

    def _is_open(self, slot: Slot) -> bool:
        if self._own(slot):
            return False
        # Someone who resolved an item has had their say, and may have seen the others' labels.
        resolved = any(line.annotator == self.annotator for line in self.study.labels.history(*slot))
        state = self._state(slot)
        return state is State.INCOMPLETE or not (resolved or state is State.EXCLUDED)

    def _coverage(self, slot: Slot) -> int:
        return len(labellers(self.study, slot))

    def _hint(self, slot: Slot) -> str:
        protocol, names = self.study.protocol, labellers(self.study, slot)
        if self.annotator in names or sum(map(protocol.is_person, names)) < (protocol.labels_per_item or 1):
            return ""
        return "Other people have given this item all the labels that it needs, so yours is optional."

    def _lines(self, slot: Slot, label: Point | None, rationale: str) -> list[Label]:
        if {(line.label, line.rationale) for line in self._own(slot)} == {(label, rationale)}:
            return []
        return self._answer_lines(slot, label, rationale)
