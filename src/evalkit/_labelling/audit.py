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
    """Resolve the items on which annotators disagree, or spot-check labels that models gave.

    Each item is shown with everyone's label and rationale. You choose the final label and say why. The
    screen opens in JupyterLab, or with `share` behind a link for each person, and runs until Ctrl-C.

    Parameters
    ----------
    study
        The study's name.
    annotator
        Who is deciding: a person listed in the protocol. With `share`, leave it out for everyone's link.
    spot_check
        Label this many of the items that only models have labelled, without seeing the models' answers.
    item
        Open only the item with this id, to change its final label even if nobody disagreed.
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
    >>> evalkit.audit("support-answers", annotator="you", spot_check=20)  # doctest: +SKIP
    """
    found, address = Study(Workspace.find(workspace), study), Address(host, port, url, certfile, keyfile)
    begin = partial(audit_session, spot_check=spot_check, item=item)
    options = {"spot_check": spot_check, "item": item}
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
        raise BadInputError("A spot check picks its own items. Give --spot-check or --item, not both.")
    if spot_check is not None:
        return SpotCheck(workspace, study, annotator, team, spot_check)
    if item is not None:
        return Review(workspace, study, annotator, team, item)
    return Audit(workspace, study, annotator, team)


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
            raise RefusalError("Your decision needs a reason. Write why, then save.")
        self._answered_beside[slot] = shown = self._reveal(slot)
        return self._answer_lines(slot, label, rationale, [x for x in shown if not x.is_resolution])

    def _after_answer(self, slot: Slot) -> str:
        if not self._is_blocked(slot) or not (own := self._own(slot)):
            return ""
        rivals = (x for x in self._reveal(slot) if x.is_resolution and not self.study.is_outdated(x))
        others = {x.annotator for x in rivals if x.label != own[-1].label}
        people = some(filter(self.study.protocol.is_person, others))
        return f" But {people} decided that item differently, so it stays unresolved until you agree."


class Review(Audit):
    """The audit of one item, which is open until it is answered or skipped here, even if it was settled."""

    def __init__(
        self, workspace: Workspace, study: str, annotator: str, team: Team | None, item: str
    ) -> None:
        self._item, self._left_alone = item, set[Slot]()
        super().__init__(workspace, study, annotator, team)
        if not self.content.left:
            raise BadInputError(
                f'The item "{item}" still lacks labels, and cannot be audited until it has them all. Have '
                f"it labelled first, with `evalkit label {study} --share`."
            )

    def _in_order(self) -> list[str]:
        if self._item not in self.study.items:
            raise BadInputError(
                f'"{self.study.name}" has no item with the id "{self._item}". Give the task_id exactly as it '
                f"is in labels/{self.study.name}/pack.jsonl."
            )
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
        return "Skipped. The item keeps its label."
