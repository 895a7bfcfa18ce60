"""`pack`: adding items to a study's blinded pack."""

from collections.abc import Mapping

from evalkit._judges import Usage
from evalkit._judges.recorded import verdict_tables
from evalkit._readers import Columns, Role, Source, Sources, read_table
from evalkit._study.changes import changed_evidence, unrecorded
from evalkit._study.destination import destination, require_room
from evalkit._study.draw import carried_on, sample_of
from evalkit._study.items import DIGESTS, JOURNAL, PACK, READERS, Item, Pack, read_items
from evalkit._study.masking import Masker
from evalkit._study.offer import Offer
from evalkit._study.rounds import marked
from evalkit._study.study import Study
from evalkit._values.digest import canonical
from evalkit._values.errors import BadInputError, DamagedEvidenceError
from evalkit._values.wording import count
from evalkit._workspace import Location, Workspace, lines


def pack(
    study: str,
    items: Source,
    *,
    sample: int | None = None,
    round: str | None = None,
    pilot: bool = False,
    abandon: str | None = None,
    judge: str | None = None,
    verdicts: Sources | None = None,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Pack:
    """Add items for people to label. Columns that could sway them, such as a judge's verdicts, are left out.

    Parameters
    ----------
    study
        The study: protocols/STUDY.toml.
    items
        A table of items: a file, a DataFrame or a list of dicts.
    sample
        Draw this many items at random from the table, within each family and each of the judge's verdicts.
        It is the round's total: repeat the command with a larger number to draw more.
    round
        Start a round, a new batch of items, with this name, or add to it. Default: the latest round.
    pilot
        Add the items to the pilot: items that you read to work out the rubric. They never test a judge.
    abandon
        Your reason for starting a new round though the latest has labels and was not calibrated.
    judge
        The judge whose verdicts guide --sample. Default: one that has graduated, or else the study's first.
    verdicts
        A table of that judge's verdicts on all the items, if evalkit does not call the judge itself.
    columns
        The table's name for a column that evalkit needs, such as output=response.
    from_tool
        The tool that wrote the file: inspect, promptfoo or label-studio.
    workspace
        The folder that holds protocols/. Default: the current folder, or the nearest above it that does.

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
        raise BadInputError("--judge and --verdicts only guide a sample. Add --sample N, or leave them out.")
    optional = [name for name in Item.model_fields if name != "task_id"]
    table = read_table(
        items, role=Role.ITEMS, required=["task_id"], optional=optional, columns=columns, tool=from_tool
    )
    tables = verdict_tables(verdicts, "task_id", columns, from_tool)
    with found.writing():
        if found.labelling_began and (changes := changed_evidence(found)):
            raise DamagedEvidenceError(f"{changes[0]} Nothing was added.")
        batch, abandoned = destination(found, round, pilot=pilot, abandon=abandon)
        paired = (
            found.protocol.paired
            if found.registrations
            else table.has("output_a") and found.written_protocol.paired
        )
        offer, mask = Offer(table, paired=paired), Masker()
        table.require_spelled_as("family", {item.family for item in found.items.values() if item.family})
        if table.ids_made and batch.name:
            offer.ids = [marked(key, batch.name) for key in offer.ids]
        elsewhere = found.items.keys() - batch.items - unrecorded(found)
        taken = [row for row, key in enumerate(offer.ids) if key in elsewhere] if elsewhere else []
        misread = _read_differently(found, offer, dict(zip(taken, offer.items(taken, Masker()), strict=True)))
        if len(taken) == len(table) and not (batch.items and sample is None):
            raise BadInputError(
                f"All {count(len(taken), 'item')} of {table.name} are in the pilot or in a round already, "
                f"and a round needs fresh ones. Give a table with new ids; nothing was added."
            )
        drawn = None if sample is None else sample_of(batch, offer, sample, judge, tables, pilot=pilot)
        rows = [
            row for row in (drawn.rows if drawn else range(len(table))) if offer.ids[row] not in elsewhere
        ]
        offered = dict(zip(rows, offer.items(rows, mask), strict=True))
        new = [item for item in offered.values() if item.task_id not in found.items]
        misread += _read_differently(found, offer, offered)
        require_room(batch, new, drawn=bool(drawn), pilot=pilot)
        digests = {
            item.task_id: item.fingerprint
            for item in [*offered.values(), *map(found.items.__getitem__, batch.items)]
        }
        heads, latest = map(found.ledger.heads, (batch.packs, found.ledger.all(Pack, study)))
        result = Pack(
            study=study,
            parents=tuple(sorted({head.id for head in (*heads, *latest)})),
            items=len(found.items) + len(new),
            added=len(new),
            round=batch.name,
            pilot=pilot,
            left_out=len(taken),
            abandoned=abandoned,
            masked=mask.masked,
            cut=mask.cut,
            blank=sum(item.is_blank for item in new),
            labelling_began=found.labelling_began,
            late=not pilot and not found.labelled_under.keys().isdisjoint(batch.items),
            draw=drawn.draw if drawn else batch.draw,
            usage=drawn.usage if drawn else Usage(),
            readers=READERS,
            read_differently=misread,
            dropped_columns=offer.dropped,
        )
        _flush(found, found.journalled)
        if len(latest) == 1 and [(found.digests_seen_by(x), x.draw) for x in heads] == [
            (digests, result.draw)
        ]:
            return result.model_copy(
                update={name: getattr(heads[0], name) for name in ("id", "at", "parents")}
            )
        lines.extend(
            {found.folder / JOURNAL: lines.encode(x.line() for x in new)}, scratch=found.workspace.scratch()
        )
        result = found.ledger.add(
            result, {DIGESTS: canonical(digests).encode()} | (drawn.files if drawn else carried_on(batch))
        )
        _flush(found, {item.task_id: item for item in new}, is_new=True)
        return result


def _flush(study: Study, items: Mapping[str, Item], *, is_new: bool = False) -> None:
    """Move recorded items from the journal into the pack, unless a run that was cut short did."""
    stored = read_items(study.folder) if items and not is_new else {}
    if data := lines.encode(item.line() for key, item in items.items() if key not in stored):
        lines.extend({study.folder / PACK: data}, scratch=study.workspace.scratch())
    (study.folder / JOURNAL).unlink(missing_ok=True)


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
