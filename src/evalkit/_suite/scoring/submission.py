"""A subject's outputs, laid out by case and trial. They pass through here and are not kept."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from evalkit._judges.recorded import verdict_tables
from evalkit._readers import Columns, Role, Source, Sources, Table, read_table
from evalkit._suite.publishing.publication import Publication
from evalkit._suite.publishing.settings import LLM_JUDGE
from evalkit._suite.scoring.scorer import READ_TRANSCRIPTS
from evalkit._values.digest import sha256
from evalkit._values.item_view import ItemView

CONTEXT = ("transcript", "workspace")


class Submission(NamedTuple):
    """Each list is by slot. The trials of the case at place `p` have the slots from `p × trials` on.

    `contexts` hold a transcript or a workspace, for the slots that have either.
    """

    trials: int
    numbers: list[int | None]
    outputs: list[str | None]
    hashes: list[str | None]
    contexts: dict[int, ItemView]
    context_hashes: dict[int, str]
    with_transcript: Container[int]
    verdicts: Sequence[Table]

    def slots(self, place: int) -> range:
        return range(place * self.trials, (place + 1) * self.trials)

    def view(self, slot: int, task: str | None, reference: str | None) -> ItemView:
        context = dict(self.contexts.get(slot, ()))
        return ItemView(**context | {"input": task, "output": self.outputs[slot], "reference": reference})


def read_submission(
    suite: Publication,
    outputs: Source,
    verdicts: Sources | None,
    columns: Columns,
    tool: str | None,
    *,
    pairwise: bool = False,
) -> Submission:
    settings, trials = suite.settings, suite.settings.trials or 1
    scorers = {check.scorer for check in settings.checks.values()} or {
        str(case.scorer) for case in suite.cases
    }
    # Where nothing would look at them, columns of these names may hold anything.
    context = CONTEXT if LLM_JUDGE in scorers or pairwise or scorers & READ_TRANSCRIPTS else ()
    table = read_table(
        outputs,
        role=Role.OUTPUTS,
        required=["case_id", "output"],
        optional=[*context, *(["trial"] if settings.trials else [])],
        columns=columns,
        tool=tool,
        trials=bool(settings.trials),
    )
    numbers = trial_numbers(table, trials)
    rows = _rows_by_slot(table, suite, numbers)
    texts, contexts = table.texts("output"), {}
    if any(map(table.has, CONTEXT)):
        transcripts, workspaces = table.transcripts("transcript"), table.workspaces("workspace")
        contexts = {
            slot: ItemView(transcript=transcripts[row], workspace=workspaces[row])
            for slot, row in enumerate(rows)
            if row is not None and (transcripts[row] or workspaces[row])
        }
    given = [None if row is None else texts[row] for row in rows]
    return Submission(
        trials,
        [None if row is None else numbers[row] for row in rows],
        given,
        [None if text is None else sha256(text) for text in given],
        contexts,
        {slot: context.digest() for slot, context in contexts.items()},
        # Inspect's logs give none for a plain question and answer, in which no tool was called.
        range(len(rows)) if table.tool == "inspect" else {s for s, one in contexts.items() if one.transcript},
        verdict_tables(verdicts, "case_id", columns, tool, trials=bool(settings.trials)),
    )


def trial_numbers(table: Table, trials: int) -> list[int | None]:
    """Each row's trial, or None if there is only one. Numbers, since they are stored and free text is not."""
    if not table.has("trial"):
        if trials > 1:
            raise table.error(
                0,
                f"the suite tries each case {trials} times, so this table needs a column `trial` that "
                f"numbers them from 1 to {trials}.",
            )
        return [None] * len(table)
    words = table.ids("trial")
    known: dict[str, int] = {}
    for word in dict.fromkeys(words):
        digits = word.removesuffix(".0")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
            raise table.error(
                words.index(word), "trial is not a whole number. Number the trials 1, 2 and so on."
            )
        known[word] = int(digits)
        if len(set(known.values())) > trials:
            raise table.error(
                words.index(word),
                f"this is one trial more than the suite's `trials = {trials}`. "
                "Give every case the same trial numbers; nothing was recorded.",
            )
    return [known[word] for word in words]


def _rows_by_slot(table: Table, suite: Publication, numbers: Sequence[int | None]) -> list[int | None]:
    trials = suite.settings.trials or 1
    places = {case.case_id: place for place, case in enumerate(suite.cases)}
    offsets = {number: offset for offset, number in enumerate(sorted(set(numbers), key=lambda n: n or 0))}
    rows: list[int | None] = [None] * (len(places) * trials)
    for row, case_id in enumerate(table.ids("case_id", unique=trials == 1)):
        if (place := places.get(case_id)) is None:
            # The id is not quoted: with columns out of order, it would be an output.
            raise table.error(
                row,
                f"this case_id is not in the published suite. {table.id_advice} "
                "Correct the id, or add the case to the suite with `evalkit publish`; nothing was recorded.",
            )
        slot = place * trials + offsets[numbers[row]]
        if (first := rows[slot]) is not None:
            raise table.error(
                row,
                f"this case's trial {numbers[row]} is also at {table.where(first)}. Remove one of the two "
                "rows.",
            )
        rows[slot] = row
    return rows
