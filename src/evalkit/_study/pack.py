"""`pack`: adding items to a study's blinded pack."""

from evalkit._judges import Usage
from evalkit._judges.recorded import verdict_tables
from evalkit._readers import Columns, Role, Source, Sources, read_table
from evalkit._study.changes import changed_evidence
from evalkit._study.draw import sample_of
from evalkit._study.items import DIGESTS, PACK, READERS, Item, Pack
from evalkit._study.masking import Masker
from evalkit._study.offer import Offer
from evalkit._study.study import Study
from evalkit._values.digest import canonical
from evalkit._values.errors import BadInputError, DamagedEvidenceError
from evalkit._workspace import Location, Workspace, lines


def pack(
    study: str,
    items: Source,
    *,
    sample: int | None = None,
    judge: str | None = None,
    verdicts: Sources | None = None,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Pack:
    """Add items to a study's blinded pack. Columns that a pack may not hold are dropped, and named.

    Parameters
    ----------
    study
        The study: protocols/STUDY.toml.
    items
        A table of items: a file, a DataFrame or a list of dicts.
    sample
        Take the table as a pool, and draw this many items in all, at random within each family and
        verdict. A larger sample extends a smaller.
    judge
        The judge that grades the pool. Default: the study's first.
    verdicts
        That judge's verdicts on the pool, if it is a recorded one.
    columns
        From evalkit's name for a column to the table's.
    from_tool
        The file's writer: inspect, promptfoo or label-studio.
    workspace
        Default: the nearest folder with protocols/, from the current one upward.

    Returns
    -------
    Pack

    Examples
    --------
    >>> evalkit.pack("support-answers", "labels/support-answers/pack.jsonl").added
    0
    """
    found = Study(Workspace.find(workspace), study)
    found.workspace.protocol(study)
    if sample is None and (judge or verdicts is not None):
        raise BadInputError("--judge and --verdicts serve a draw. Give --sample N too, or leave them out.")
    optional = [name for name in Item.model_fields if name != "task_id"]
    table = read_table(
        items, role=Role.ITEMS, required=["task_id"], optional=optional, columns=columns, tool=from_tool
    )
    tables = verdict_tables(verdicts, "task_id", columns, from_tool)
    with found.writing():
        if found.labelling_began and (changes := changed_evidence(found)):
            raise DamagedEvidenceError(f"{changes[0]} Restore it from git before adding items.")
        paired = (
            found.protocol.paired
            if found.registrations
            else table.has("output_a") and found.written_protocol.paired
        )
        offer, mask = Offer(table, paired=paired), Masker()
        drawn = None if sample is None else sample_of(found, offer, sample, judge, tables)
        rows = drawn.rows if drawn else range(len(table))
        offered = dict(zip(rows, offer.items(rows, mask), strict=True))
        new = [item for item in offered.values() if item.task_id not in found.items]
        if new and found.draw and not drawn:
            raise BadInputError(
                f'The pack of "{study}" was drawn from a pool, and hand-picked items would bias what it '
                "says of that pool. Draw more with a larger --sample; nothing was added."
            )
        digests = {item.task_id: item.fingerprint for item in [*found.items.values(), *new]}
        heads = found.ledger.heads(found.packs)
        result = Pack(
            study=study,
            parents=tuple(head.id for head in heads),
            items=len(digests),
            added=len(new),
            masked=mask.masked,
            cut=mask.cut,
            blank=sum(item.is_blank for item in new),
            labelling_began=found.labelling_began,
            draw=drawn.draw if drawn else found.draw,
            usage=drawn.usage if drawn else Usage(),
            readers=READERS,
            read_differently=_read_differently(found, offer, offered),
            dropped_columns=offer.dropped,
        )
        files = {DIGESTS: canonical(digests).encode()} | (drawn.files if drawn else found.drawn_file())
        unchanged = len(heads) == 1 and (found.digests_seen_by(heads[0]), heads[0].draw) == (
            digests,
            result.draw,
        )
        if unchanged:
            result = result.model_copy(
                update={name: getattr(heads[0], name) for name in ("id", "at", "parents")}
            )
        if new:
            addition = {found.folder / PACK: lines.encode(item.line() for item in new)}
            lines.extend(addition, scratch=found.workspace.scratch())
        return result if unchanged else found.ledger.add(result, files)


def _read_differently(study: Study, offer: Offer, offered: dict[int, Item]) -> tuple[str, ...]:
    """Items never change. Those that an earlier release may have misread stand, and others are refused."""
    differing = {
        row: item.task_id
        for row, item in offered.items()
        if study.items.get(item.task_id, item).fingerprint != item.fingerprint
    }
    old = (pack for pack in study.packs if differing and offer.table.corrected and pack.readers < READERS)
    misread = {task_id for pack in old for task_id in study.digests_seen_by(pack)}
    for row, task_id in differing.items():
        if task_id not in misread:
            way_out = f" or, to start again before the first label, delete labels/{study.name}/{PACK}"
            raise offer.table.error(
                row,
                f'"{task_id}" is already in the pack with other content, and items never change. '
                f"Give it a new id{'' if study.labelling_began else way_out}; nothing was added.",
            )
    return tuple(differing.values())
