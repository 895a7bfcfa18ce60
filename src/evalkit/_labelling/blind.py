"""Blind labelling: each person's own order, and no sight of anyone else's label."""

from collections.abc import Set

from evalkit._labelling.opening import open_screen
from evalkit._labelling.ports import LOOPBACK
from evalkit._labelling.progress import Progress, Revoked, Shared, Work
from evalkit._labelling.queue import Slot
from evalkit._labelling.session import Session
from evalkit._labelling.share.address import Address
from evalkit._scales import Point
from evalkit._study.gold import State
from evalkit._study.labels import Label
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace


def label(
    study: str,
    *,
    annotator: str | None = None,
    workspace: Location | None = None,
    browser: bool = True,
    port: int | None = None,
    share: bool = False,
    host: str = LOOPBACK,
    url: str | None = None,
    certfile: Location | None = None,
    keyfile: Location | None = None,
    revoke: str | None = None,
) -> Progress | Shared | Revoked:
    """Open the labelling screen until Ctrl-C: in JupyterLab, or with `share` behind a link for each person.

    Parameters
    ----------
    study
        The study's name.
    annotator
        A human annotator in the protocol. With `share`, leave it out to print everyone's link.
    workspace
        Default: the nearest folder with protocols/.
    browser
        Whether to open a browser. The address is printed either way.
    port
        The port. Default: for JupyterLab the first free one from 8888; for links, always the same one.
    share
        Print a private link for each person, and serve the screen there with no notebook.
    host
        With `share`, the address to listen on. Beyond this machine it needs `certfile` or an https `url`.
    url
        With `share`, the address that people open, such as that of a proxy or tunnel. It may have a path.
    certfile, keyfile
        With `share`, a PEM certificate and its private key, to serve HTTPS.
    revoke
        End this person's link at once, print a new one, and return.

    Returns
    -------
    Progress, Shared or Revoked
        How far the annotator has come; with `share`, everyone; with `revoke`, whether a link was ended.

    Examples
    --------
    >>> evalkit.label("support-answers", annotator="you")  # doctest: +SKIP
    """
    found, address = Study(Workspace.find(workspace), study), Address(host, port, url, certfile, keyfile)
    return open_screen(
        Labelling, "label", found, annotator, address, share=share, revoke=revoke, browser=browser
    )


def labellers(study: Study, slot: Slot) -> set[str]:
    return {line.annotator for line in study.labels.live(*slot)}


class Labelling(Session):
    work = Work.LABEL

    def _is_open(self, slot: Slot) -> bool:
        history = self.study.labels.history(*slot)
        if not any(line.is_resolution or line.annotator == self.annotator for line in history):
            return True
        if self._own(slot):
            return False
        # Someone who resolved an item has had their say, and may have seen the others' labels.
        resolved = any(line.annotator == self.annotator for line in history)
        state = self._state(slot)
        return state is State.INCOMPLETE or not (resolved or state is State.EXCLUDED)

    def _has_enough(self, slot: Slot, others: Set[str]) -> bool:
        """Someone who works alone is offered every item. Nor are models' labels ever enough."""
        protocol, names = self.study.protocol, labellers(self.study, slot) | others if self._team else set()
        return len(names) >= (protocol.labels_per_item or 1) and any(map(protocol.is_person, names))

    def _priority(self, slot: Slot, others: Set[str]) -> int:
        """A team completes items as soon as it can, so that disagreement shows early."""
        covered = len(labellers(self.study, slot) | others)
        return -covered if self._team else covered

    def _hint(self, slot: Slot) -> str:
        protocol, names = self.study.protocol, labellers(self.study, slot)
        if self.annotator in names or sum(map(protocol.is_person, names)) < (protocol.labels_per_item or 1):
            return ""
        return "Other people have given this item all the labels that it needs, so yours is optional."

    def _lines(self, slot: Slot, label: Point | None, rationale: str) -> list[Label]:
        if {(line.label, line.rationale) for line in self._own(slot)} == {(label, rationale)}:
            return []
        return self._answer_lines(slot, label, rationale)
