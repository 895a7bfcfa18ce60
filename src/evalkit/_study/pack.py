"""Adding items to a pack."""

from collections.abc import Iterator

from evalkit._digest import canonical
from evalkit._errors import DamagedEvidenceError
from evalkit._item_view import Message
from evalkit._ledger import lines
from evalkit._readers import Columns, Role, Source, Table, read_table
from evalkit._study.items import DIGESTS, PACK, Item, Pack
from evalkit._study.masking import Masker
from evalkit._study.study import Study
from evalkit._workspace import Location, Workspace


def _pack(study: Study, table: Table) -> Pack:
    study.workspace.protocol(study.name)
    mask = Masker()
    offered = list(_items(table, mask))
    with study.writing():
        if study.labelling_began and (changes := study.changed_evidence()):
            raise DamagedEvidenceError(f"{changes[0]} Restore it from git before adding items.")
        for row, item in enumerate(offered):
            if study.items.get(item.task_id, item).fingerprint != item.fingerprint:
                way_out = f"to start again before the first label, delete labels/{study.name}/{PACK}"
                raise table.error(
                    row,
                    f'"{item.task_id}" is already in the pack with other content, and items never change. '
                    f"Give it a new id{'' if study.labelling_began else ' or, ' + way_out}; "
                    "nothing was added.",
                )
        new = [item for item in offered if item.task_id not in study.items]
        digests = {item.task_id: item.fingerprint for item in [*study.items.values(), *new]}
        last = study.packs[-1] if study.packs else None
        result = Pack(
            study=study.name,
            parents=(last.id,) if last else (),
            items=len(digests),
            added=len(new),
            masked=mask.masked,
            cut=mask.cut,
            labelling_began=study.labelling_began,
            dropped_columns=tuple(table.dropped),
        )
        if new:
            addition = {study.folder / PACK: lines.encode(item.line() for item in new)}
            lines.extend(addition, scratch=study.workspace.scratch())
        if last and study.digests_seen_by(last) == digests:
            return result.model_copy(update={"id": last.id, "at": last.at, "parents": last.parents})
        return study.ledger.add(result, {DIGESTS: canonical(digests).encode()})


def _items(table: Table, mask: Masker) -> Iterator[Item]:
    groups = {name: table.words(name) for name in ("family", "stratum", "cluster")}
    texts = {name: table.texts(name) for name in ("input", "output", "reference")}
    transcripts, workspaces = table.transcripts("transcript"), table.workspaces("workspace")
    for row, task_id in enumerate(table.ids("task_id", unique=True)):
        # An empty output is an answer. An empty input or reference is only an empty cell.
        given = {
            name: mask(text)
            for name, column in texts.items()
            if (text := column[row]) is not None and (text or name == "output")
        }
        yield Item.model_validate(
            {
                "task_id": task_id,
                **{name: column[row] for name, column in groups.items()},
                **given,
                "transcript": tuple(_masked(message, mask) for message in transcripts[row]),
                "workspace": {path: mask(text) for path, text in workspaces[row].items()},
            }
        )


def _masked(message: Message, mask: Masker) -> Message:
    calls = tuple(call.model_copy(update={"arguments": mask(call.arguments)}) for call in message.tool_calls)
    return message.model_copy(update={"content": mask(message.content), "tool_calls": calls})


def pack(
    study: str,
    items: Source,
    *,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Pack:
    """Add items to a study's blinded pack. Columns outside the allow-list are dropped and named."""
    found = Study(Workspace.find(workspace), study)
    optional = [name for name in Item.model_fields if name != "task_id"]
    table = read_table(
        items, role=Role.ITEMS, required=["task_id"], optional=optional, columns=columns, tool=from_tool
    )
    return _pack(found, table)
