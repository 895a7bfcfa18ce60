"""What the tests of labelling and auditing share."""

from evalkit._labelling.session import Action
from evalkit._study.study import Study
from evalkit._workspace import Workspace


def shown(sitting):
    """The id of the item on the card, told from its text as `workspaces.items` writes it."""
    parts = sitting.card.parts
    return f"t{int(parts[0].text.split()[1]):03}" if parts else None


def act(sitting, action, rationale=""):
    return sitting.act(sitting.card.turn, Action(action), rationale)


def work_through(sitting, action="pass", rationale="", most=1000):
    seen = []
    while shown(sitting) and len(seen) < most:
        seen.append(shown(sitting))
        act(sitting, action, rationale)
    return seen


def on_disk(root):
    return Study(Workspace(root), "s")


def answers(root, annotator="a", *, resolutions=False):
    study = on_disk(root)
    live = (line for key in study.items for line in study.labels.live(key, resolutions=resolutions))
    return sorted((x.task_id, x.label, x.rationale) for x in live if x.annotator == annotator)
