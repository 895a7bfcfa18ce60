"""Each annotator's own order of items and of sides. It is the same on every machine, and for good."""

from evalkit._study.study import Study
from evalkit._values.digest import digest


def shuffled(study: Study, annotator: str | None) -> list[str]:
    return sorted(study.items, key=lambda task_id: digest([study.name, annotator, task_id]))


def is_swapped(study: Study, annotator: str | None, task_id: str) -> bool:
    """Whether output B is on the left."""
    return study.protocol.paired and digest(["sides", study.name, annotator, task_id]) >= "8"
