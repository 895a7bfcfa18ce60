"""The people who work on one study through one server, and the item that each has open."""

import time

from evalkit._labelling.progress import Work
from evalkit._labelling.watch import StudyWatch
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._workspace import Workspace

# A page says every 20 seconds that it is still open; in a background tab, only once a minute.
HOLD_SECONDS = 90


def people(study: Study) -> list[str]:
    if not study.protocol.people:
        raise BadInputError(
            f'"{study.name}" lists no person who could label. Add a line such as ann = {{ kind = "human" }} '
            f"under [annotators] in protocols/{study.name}.toml, and run `evalkit register {study.name} "
            "--amend WHY`."
        )
    return study.protocol.people


def require_person(study: Study, annotator: str) -> None:
    study.protocol.annotator(annotator)
    if not study.protocol.is_person(annotator):
        raise BadInputError(
            f'"{annotator}" is a model annotator, and this screen is for people. Give --annotator a '
            f"person's name. To have the model label, run `evalkit annotate {study.name} --annotator "
            f"{annotator}`; to load labels that it gave elsewhere, use `evalkit import`."
        )


class Team(StudyWatch):
    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        self._holds: dict[str, tuple[str | None, float]] = {}

    def hold(self, annotator: str, task_id: str | None) -> None:
        self._holds[annotator] = task_id, time.monotonic() + HOLD_SECONDS

    def holders(self, but: str) -> dict[str, frozenset[str]]:
        """Who else has each item open."""
        now, found = time.monotonic(), dict[str, frozenset[str]]()
        for annotator, (task_id, until) in self._holds.items():
            if task_id is not None and until > now and annotator != but:
                found[task_id] = found.get(task_id, frozenset()) | {annotator}
        return found

    def divides(self, work: Work) -> bool:
        """Whether there are more people than an item needs, so that nobody need do every item."""
        needed = self.study.protocol.labels_per_item if work is Work.LABEL else 1
        return len(self.study.protocol.people) > (needed or 1)
