"""What people wrote about the items that they may learn from."""

from collections.abc import Iterator
from typing import Any

from evalkit._study.labels import live
from evalkit._study.study import Study
from evalkit._study.tags import tags_in


def notes_on(study: Study) -> Iterator[dict[str, Any]]:
    """On the pilot or, without one, the dev items. Like tags, they outlive a change of criteria."""
    keys, protocols = study.pilot or study.dev, {one.id: one.protocol for one in study.registrations}
    lines = [
        x for x in study.labels.by_id.values() if x.task_id in keys and x.annotator not in study.withdrawn
    ]
    for line in sorted(live(lines), key=lambda line: line.at):
        item, scale = (
            study.items[line.task_id],
            protocols[line.registration].by_criterion[line.criterion].scale,
        )
        asked = item.input or next((turn.content for turn in item.transcript if turn.role == "user"), None)
        shown = {"family": item.family, "input": asked, "output": item.answer}
        label = None if line.label is None else scale.word(line.label)
        yield dict(line) | shown | {"label": label, "tags": tags_in(line.rationale)}
