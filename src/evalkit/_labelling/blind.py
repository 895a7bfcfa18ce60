"""Blind labelling: each person's own order, and no sight of anyone else's label."""

from collections.abc import Set

from evalkit._labelling.content import PILOT_PROMPT
from evalkit._labelling.opening import open_screen
from evalkit._labelling.ports import LOOPBACK
from evalkit._labelling.progress import Progress, Revoked, Shared, Work
from evalkit._labelling.queue import Slot, Stage, are_enough, in_earlier_round, is_outdated, labellers, stage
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
    """Label a study's items, without seeing what any judge or other person said.

    The screen opens in JupyterLab, or with `share` behind a link for each person, and runs until Ctrl-C.
    Each answer is saved as it is given. The latest round's items come first.

    Parameters
    ----------
    study
        The study's name.
    annotator
        Who is labelling: a person listed in the protocol. With `share`, leave it out for everyone's link.
    workspace
        Default: the nearest folder with protocols/.
    browser
        Whether to open a browser. The address is printed either way.
    port
        The port to listen on. Default: the first free port from 8888, or with `share` a port that stays the
        same for this study, so that the links keep working.
    share
        Print a private link for each person, and serve the screen there with no notebook.
    host
        With `share`, the address to listen on. An address that other machines can reach needs `certfile`,
        or an https `url`.
    url
        With `share`, the address that people open, such as that of a proxy or tunnel. It may have a path.
    certfile, keyfile
        With `share`, a PEM certificate and its private key, to serve HTTPS.
    revoke
        Make this person's link stop working at once, and print a new link for them. No screen opens.

    Returns
    -------
    Progress, Shared or Revoked
        How far the annotator has come, or with `share` everyone. With `revoke`, whether a link was ended.

    Examples
    --------
    >>> evalkit.label("support-answers", annotator="you")  # doctest: +SKIP
    """
    found, address = Study(Workspace.find(workspace), study), Address(host, port, url, certfile, keyfile)
    return open_screen(
        Labelling, "label", found, annotator, address, share=share, revoke=revoke, browser=browser
    )


class Labelling(Session):
    work = Work.LABEL

    def _is_open(self, slot: Slot) -> bool:
        history = self.study.labels.history(*slot)
        if not any(line.is_resolution or line.annotator == self.annotator for line in history):
            return True
        if own := self._own(slot):
            return is_outdated(self.study, own) and self._state(slot) is not State.EXCLUDED
        # Someone who resolved an item has had their say, and may have seen the others' labels.
        resolved = any(line.annotator == self.annotator for line in history)
        state = self._state(slot)
        return state is State.INCOMPLETE or not (resolved or state is State.EXCLUDED)

    def _has_enough(self, slot: Slot, others: Set[str]) -> bool:
        """Someone who works alone is offered every item, but for those of a round that is over."""
        if not (self._team or in_earlier_round(self.study, slot)):
            return False
        names = labellers(self.study, slot)
        return self.annotator not in names and are_enough(self.study, names | others)

    def _is_done(self, slot: Slot) -> bool:
        return bool(self._current(slot))

    def _stage(self, slot: Slot) -> Stage:
        # Asked of every item when a person arrives, while the others on the server wait.
        return stage(self.study, slot, self._own(slot) if len(self.study.registrations) > 1 else ())

    def _priority(self, slot: Slot, others: Set[str]) -> int:
        """A team completes items as soon as it can, so that disagreement shows early."""
        covered = len(labellers(self.study, slot) | others)
        return -covered if self._team else covered

    def _hint(self, slot: Slot) -> str:
        protocol, names = self.study.protocol, labellers(self.study, slot)
        if self.annotator in names:
            return ""
        if sum(map(protocol.is_person, names)) >= (protocol.labels_per_item or 1):
            return "Other people have given this item all the labels that it needs, so yours is optional."
        if in_earlier_round(self.study, slot):
            return "This item is left over from an earlier round of labelling, so your answer is optional."
        return ""

    def _prompt(self, slot: Slot) -> str:
        return PILOT_PROMPT if slot.task_id in self.study.pilot else ""

    def _lines(self, slot: Slot, label: Point | None, rationale: str) -> list[Label]:
        if {(line.label, line.rationale) for line in self._current(slot)} == {(label, rationale)}:
            return []
        return self._answer_lines(slot, label, rationale)
