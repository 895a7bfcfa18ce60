"""Resolving disagreements."""

from functools import partial

from evalkit._labelling.content import Draft, Move
from evalkit._labelling.opening import open_screen
from evalkit._labelling.ports import LOOPBACK
from evalkit._labelling.progress import Progress, Revoked, Shared, Work
from evalkit._labelling.queue import Slot
from evalkit._labelling.session import RefusalError, Session
from evalkit._labelling.share.address import Address
from evalkit._labelling.spot_check import SpotCheck
from evalkit._labelling.team import Team
from evalkit._scales import Point
from evalkit._study.answers import why_not_resolve
from evalkit._study.gold import State
from evalkit._study.labels import Label, Origin
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace


def audit(
    study: str,
    *,
    annotator: str | None = None,
    spot_check: int | None = None,
    item: str | None = None,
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
    """Open the audit screen until Ctrl-C, to resolve disagreements or check AI gold.

    Parameters
    ----------
    study
        The study's name.
    annotator
        A human annotator in the protocol. With `share`, leave it out to print everyone's link.
    spot_check
        Label this many items of AI gold, blind, in place of resolving disagreements.
    item
        Open only the item with this id, to resolve it even if it is settled.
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
    >>> evalkit.audit("support-answers", annotator="you", spot_check=20)  # doctest: +SKIP
    """
    found, address = Study(Workspace.find(workspace), study), Address(host, port, url, certfile, keyfile)
    begin, options = (
        partial(audit_session, spot_check=spot_check, item=item),
        {"spot_check": spot_check, "item": item},
    )
    return open_screen(
        begin, "audit", found, annotator, address, share=share, revoke=revoke, browser=browser, **options
    )


def audit_session(
    workspace: Workspace,
    study: str,
    annotator: str,
    team: Team | None = None,
    *,
    spot_check: int | None = None,
    item: str | None = None,
) -> Session:
    if spot_check is not None and item is not None:
        raise BadInputError("A spot check draws its own items. Give --spot-check or --item, not both.")
    if spot_check is not None:
        return SpotCheck(workspace, study, annotator, team, spot_check)
    return (
        Audit(workspace, study, annotator, team)
        if item is None
        else Review(workspace, study, annotator, team, item)
    )


class Audit(Session):
    work = Work.AUDIT

    def __init__(self, workspace: Workspace, study: str, annotator: str, team: Team | None) -> None:
        # For each answer given in this session, what stood beside it then.
        self._answered_beside: dict[Slot, list[Label]] = {}
        super().__init__(workspace, study, annotator, team)

    def _is_blocked(self, slot: Slot) -> bool:
        return self._state(slot) is State.UNRESOLVED

    def _is_open(self, slot: Slot) -> bool:
        # Only its author can withdraw a conflicting resolution, so asking again at once would not help.
        return self._is_blocked(slot) and (
            not self._own(slot) or self._answered_beside.get(slot) != self._reveal(slot)
        )

    def _is_done(self, slot: Slot) -> bool:
        return any(line.origin is not Origin.SPOT_CHECK for line in self._own(slot))

    def _reveal(self, slot: Slot) -> list[Label]:
        labels = self.study.labels
        others = [x for x in labels.live(*slot, resolutions=True) if x.annotator != self.annotator]
        return labels.live(*slot) + others

    def _may_exclude(self, slot: Slot) -> bool:
        return why_not_resolve(self.study, slot.task_id, self.annotator, None, slot.criterion) is None

    def _lines(self, slot: Slot, label: Point | None, rationale: str) -> list[Label]:
        if not rationale:
            raise RefusalError("A resolution needs a reason. Write down why.")
        self._answered_beside[slot] = shown = self._reveal(slot)
        return self._answer_lines(slot, label, rationale, [x for x in shown if not x.is_resolution])

    def _after_answer(self, slot: Slot) -> str:
        if not self._is_blocked(slot) or not (own := self._own(slot)):
            return ""
        others = {x.annotator for x in self._reveal(slot) if x.is_resolution and x.label != own[-1].label}
        people = some(filter(self.study.protocol.is_person, others))
        return f" It stays unresolved until you and {people} resolve it the same way."


class Review(Audit):
    """The audit of one item, which is open until it is answered or skipped here, even if it was settled."""

    def __init__(
        self, workspace: Workspace, study: str, annotator: str, team: Team | None, item: str
    ) -> None:
        self._item, self._left_alone = item, set[Slot]()
        super().__init__(workspace, study, annotator, team)
        if not self.content.left:
            raise BadInputError(f'"{item}" still lacks labels. Have it labelled blind first.')

    def _in_order(self) -> list[str]:
        if self._item not in self.study.items:
            raise BadInputError(f'"{self._item}" is not in the pack. Ids are text as typed; fix the id.')
        return [self._item]

    def _is_open(self, slot: Slot) -> bool:
        if slot in self._left_alone or (slot in self._answered_beside and self._own(slot)):
            return super()._is_open(slot)
        return self._state(slot) is not State.INCOMPLETE

    def _skip(self, slot: Slot, draft: Draft, move: Move) -> str:
        if move is not Move.SKIP or self._is_blocked(slot):
            return super()._skip(slot, draft, move)
        self._left_alone.add(slot)
        self._requeue([slot.task_id])
        return "Left as it is."
