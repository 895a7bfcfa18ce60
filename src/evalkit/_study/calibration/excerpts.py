"""The start of each item that a judge got wrong, for the report. It comes from the pack, not the record."""

from evalkit._study.calibration.result import Calibration
from evalkit._study.items import Item, read_items
from evalkit._workspace import Workspace

_LENGTH = 220


def with_excerpts(workspace: Workspace, result: Calibration) -> Calibration:
    missed = {miss.task_id for judge in result.judges.values() for miss in judge.wrong}
    items = read_items(workspace.labels(result.study)) if missed else {}
    return result.model_copy(
        update={"excerpts": {key: _excerpt(items[key]) for key in missed & items.keys()}}
    )


def _excerpt(item: Item) -> str:
    asked = item.input or next(
        (message.content for message in item.transcript if message.role == "user"), None
    )
    parts = {"Input": " ".join((asked or "").split()), "Output": " ".join((item.answer or "").split())}
    return "\n".join(
        f"{name}: {text[:_LENGTH]}{'…' * (len(text) > _LENGTH)}" for name, text in parts.items() if text
    )
