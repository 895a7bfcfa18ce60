"""What the tests of labelling and audit_session share."""

from evalkit._labelling.content import Draft, Move
from evalkit._study.labels import live
from evalkit._study.study import Study
from evalkit._workspace import Workspace


def shown(session):
    """The id of the item that is shown, told from its text as `workspaces.items` writes it."""
    passages = session.content.passages
    return f"t{int(passages[0].text.split()[1]):03}" if passages else None


def act(session, action, rationale="", turn=None):
    """Answer, skip or go back, as a screen does that shows this turn, or else the session's latest."""
    turn = turn or session.content.turn
    if action not in ("skip", "back", "stay"):
        return session.act(turn, Move.FORWARD, Draft(answer=action, rationale=rationale), save=True)
    move = Move.FORWARD if action == "skip" and turn.behind else Move(action)
    return session.act(turn, move, Draft(rationale=rationale))


def work_through(session, action="pass", rationale="", most=1000):
    seen = []
    while shown(session) and len(seen) < most:
        seen.append(shown(session))
        act(session, action, rationale)
    return seen


def on_disk(root):
    return Study(Workspace(root), "s")


def answers(root, annotator="a", *, resolutions=False):
    return sorted((x.task_id, x.label, x.rationale) for x in _own(root, annotator, resolutions))


def stored(root, annotator="c", *, resolutions=False):
    """The annotator's live label and rationale, by item and criterion."""
    own = _own(root, annotator, resolutions)
    by_slot = {(x.task_id, x.criterion): (x.label, x.rationale) for x in own}
    assert len(by_slot) == len(own)
    return by_slot


def _own(root, annotator, resolutions):
    lines = live([*on_disk(root).labels.by_id.values()], resolutions=resolutions)
    return [line for line in lines if line.annotator == annotator]
