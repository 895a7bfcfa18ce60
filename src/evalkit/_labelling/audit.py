"""Resolving disagreements, and spot-checking AI gold."""

from collections.abc import Sequence

from evalkit._digest import digest
from evalkit._errors import BadInputError
from evalkit._labelling.content import Work
from evalkit._labelling.jupyterlab import open_lab
from evalkit._labelling.session import SPOT_CHECK_RATIONALE, Progress, Session
from evalkit._study.gold import State, item_gold
from evalkit._study.labels import Label, Origin
from evalkit._study.study import Study
from evalkit._wording import some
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
        # For each item answered in this session, what stood beside it then.
        self._answered_beside: dict[str, list[Label]] = {}
        super().__init__(workspace, study, annotator)

    def _is_open(self, task_id: str) -> bool:
        if self._state(task_id) is not State.UNRESOLVED:
            return False
        # Only its author can withdraw a conflicting resolution, so asking again at once would not help.
        return not self._own(task_id) or self._answered_beside.get(task_id) != self._by_others(task_id)

    def _is_blocked(self, task_id: str) -> bool:
        return self._state(task_id) is State.UNRESOLVED

    def _is_done(self, task_id: str) -> bool:
        return any(line.origin is not Origin.SPOT_CHECK for line in self._own(task_id))

    def _by_others(self, task_id: str) -> list[Label]:
        labels = self.study.labels
        others = [x for x in labels.live(task_id, resolutions=True) if x.annotator != self.annotator]
        return labels.live(task_id) + others

    def _reveal(self, task_id: str) -> Sequence[Label]:
        self._shown = self._by_others(task_id)
        return self._shown

    def _offered(self, task_id: str) -> Sequence[bool | None]:
        may_exclude = self.study.why_not_resolve(task_id, self.annotator, None) is None
        return True, False, *[None] * may_exclude

    def _lines(self, task_id: str, label: bool | None, rationale: str, own: list[Label]) -> list[Label]:
        if not rationale:
            raise BadInputError("A resolution needs a reason. Write down why.")
        self._answered_beside[task_id] = self._shown
        return self._answer_lines(task_id, label, rationale, [x for x in self._shown if not x.is_resolution])

    def _after_answer(self, task_id: str) -> str:
        if self._state(task_id) is not State.UNRESOLVED:
            return ""
        if self._is_open(task_id):
            return " Someone answered this item meanwhile, so look at it once more."
        label, is_person = self._own(task_id)[-1].label, self.study.protocol.is_person
        others = {x.annotator for x in self._shown if x.is_resolution and x.label != label}
        return (
            f" It stays unresolved until you and {some(filter(is_person, others))} resolve it the same way."
        )


class Review(Audit):
    """The audit of one item, which is open until it has been answered here, even if it was settled."""

    def __init__(self, workspace: Workspace, study: str, annotator: str, item: str) -> None:
        self._item = item
        super().__init__(workspace, study, annotator)

    def _in_order(self) -> list[str]:
        if self._item not in self.study.items:
            raise BadInputError(f'"{self._item}" is not in the pack. Ids are text as typed; fix the id.')
        if self._state(self._item) is State.INCOMPLETE:
            raise BadInputError(f'"{self._item}" still lacks labels. Have it labelled blind first.')
        return [self._item]

    def _is_open(self, task_id: str) -> bool:
        return task_id not in self._answered_beside or super()._is_open(task_id)


def spot_check_sample(study: Study, size: int) -> list[str]:
    """The first items of AI gold, in an order that nobody can choose once there are labels.

    The seed is the first registration and each item itself, so neither an amendment nor an added
    item draws it again. An item keeps its place once it has been checked.
    """
    seed = study.registrations[0].id
    drawn = [key for key in study.items if _was_checked(study, key) or _is_ai_gold(study, key)]
    return sorted(drawn, key=lambda key: digest([seed, study.items[key].fingerprint]))[:size]


def _was_checked(study: Study, task_id: str) -> bool:
    return any(line.origin is Origin.SPOT_CHECK for line in study.labels.history(task_id))


def _is_ai_gold(study: Study, task_id: str) -> bool:
    history = study.labels.history(task_id)
    by_models = not any(study.protocol.is_person(line.annotator) for line in history)
    return by_models and item_gold(history, study.protocol).state is State.SETTLED


class SpotCheck(Session):
    work, origin = Work.SPOT_CHECK, Origin.SPOT_CHECK

    def __init__(self, workspace: Workspace, study: str, annotator: str, size: int) -> None:
        if isinstance(size, bool) or not isinstance(size, int) or size < 1:
            raise BadInputError(f"--spot-check is {size!r}. Give a whole number of items, 1 or more.")
        self._size = size
        super().__init__(workspace, study, annotator)
        if not self._ranks:
            raise BadInputError(
                f'"{study}" has no AI gold to check: no item was settled by model annotators alone. '
                "To resolve disagreements, leave out --spot-check."
            )

    def _in_order(self) -> list[str]:
        return spot_check_sample(self.study, self._size)

    def _is_open(self, task_id: str) -> bool:
        return _is_ai_gold(self.study, task_id)

    def _is_done(self, task_id: str) -> bool:
        return _was_checked(self.study, task_id)

    def _answered_before(self) -> list[str]:
        # Since an earlier session, the person may have looked at the gold.
        return []

    def _lines(self, task_id: str, label: bool | None, rationale: str, own: list[Label]) -> list[Label]:
        if any(line.origin is not Origin.SPOT_CHECK for line in own):
            raise BadInputError("You have since resolved this item in an audit. Change it there.")
        # A person's label that came in meanwhile must not be overruled unseen.
        saw = [x for x in self.study.labels.live(task_id) if not self.study.protocol.is_person(x.annotator)]
        return self._answer_lines(task_id, label, rationale or SPOT_CHECK_RATIONALE, saw)
