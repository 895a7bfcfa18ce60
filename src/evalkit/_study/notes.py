"""What people wrote about the items that they may learn from."""

from collections.abc import Iterator
from typing import Any

from evalkit._study.annotators import written
from evalkit._study.study import Study
from evalkit._study.tags import tags_in


def notes_on(study: Study) -> Iterator[dict[str, Any]]:
    """On the pilot or, without one, the dev items."""
    keys, protocols = study.pilot or study.dev, {one.id: one.protocol for one in study.registrations}
    for line in (x for x in written(study, keys) if not x.is_resolution):
        item = study.items[line.task_id]
        scale = protocols[line.registration].by_criterion[line.criterion].scale
        asked = item.input or next((turn.content for turn in item.transcript if turn.role == "user"), None)
        shown = {"family": item.family, "input": asked, "output": item.answer}
        label = None if line.label is None else scale.word(line.label)
        yield dict(line) | shown | {"label": label, "tags": tags_in(line.rationale)}
