"""One set of rows, as a DataFrame to work with or as a table to read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import Enum
from typing import TYPE_CHECKING, Any

from evalkit._rendering.blocks import Absent, Block, Bullets, Folded, Heading, Listing, Marked, Text, Tone
from evalkit._rendering.numbers import interval, number
from evalkit._values.wording import count
from evalkit.stats import Estimate

if TYPE_CHECKING:
    import pandas as pd

# Plain values, Estimates and times, under the names that the frame's columns get. A column such as
# `alpha.threshold` is not shown: it keeps α from being rounded across its threshold.
Table = list[dict[str, Any]]

MOST_ROWS, _LONGEST = 200, 720
NAMES = {
    "kappa": "κ",
    "alpha": "α",
    "task_id": "item",
    "case_id": "case",
    "at": "when (UTC)",
    "alt_test": "alt-test",
    "raw": "the judge says",
    "labels_alone": "labels alone, not weighted",
    "combined": "true rate",
    "standing": "status",
    "pass_all": "all pass (pass^k)",
    "pass_any": "any passes (pass@k)",
}
RATES = {"agreement", "exact", "sensitivity", "specificity", "position_consistency", "longer_wins"}
RATES |= {
    "pass_rate",
    "raw",
    "labels_alone",
    "combined",
    "pass_all",
    "pass_any",
    "recall",
    "winning_rate",
    "advantage",
}
# Said once under the tables that have the column.
_MEANINGS = {
    "registered": "the threshold in the protocol, which this calibration raised",
    "chance": "the probability, given the labels so far, that the true value reaches the threshold",
    "settled": "yes if the whole 95% interval is on one side of the threshold",
    "more_labels": "about how many more would settle the check (in its family, if it has one). Adding them "
    "now, with the result known, would mark it post hoc: possibly too flattering",
    "alt_test": "the alternative-annotator test. It leaves out each person in turn, and asks whether the "
    "judge matches the other people about as well as that person does. It has no bearing on graduating",
    "winning_rate": "the share of the people whom the judge is shown to match about as well. The alt-test "
    "needs 50%",
    "advantage": "the share of items on which the judge is at least as close to the other people as the "
    "person who was left out",
    "recall": "of the items with this label, the share to which the judge gave it too",
    "exact": "how often the judge gave exactly the same rating as the labels",
    "bias": "the judge's rating minus the label, on average, in steps of the scale",
    "spearman": "how alike the judge and the labels rank the items, where 1 is the same order",
    "position_consistency": "how often the judge gave the same answer when the two outputs were swapped",
    "longer_wins": "how often the judge chose the longer output",
}
_JUDGEMENTS = {"outcome", "verdict", "result", "alt_test"}
_LIMITS = ("threshold", "registered", "floor")
_TONES = dict.fromkeys(("graduated", "pass"), Tone.GOOD)
_TONES |= dict.fromkeys(("void", "undecided", "warn", "skipped"), Tone.WARN)
_TONES |= dict.fromkeys(("not_graduated", "stop_the_line", "fail", "error"), Tone.BAD)


def marked(outcome: str) -> Marked:
    return Marked(outcome.replace("_", " "), _TONES.get(outcome, Tone.PLAIN))


def limit(threshold: float, *, percent: bool) -> str:
    return f"{threshold * 100:.10g}%" if percent else f"{threshold:.10g}"


def listing(rows: Table, total: int | None = None, most: int | None = MOST_ROWS) -> list[Block]:
    """The first rows, of `total`, without the columns that are empty in all of them."""
    shown, total = rows[:most], total or len(rows)
    if not shown:
        return [Absent("There are none.")]
    names = list(dict.fromkeys(name for row in shown for name in row if not name.endswith(".threshold")))
    names = [name for name in names if any(row.get(name) not in (None, "") for row in shown)]
    first = next((name for name in names if any(isinstance(row.get(name), Estimate) for row in shown)), None)
    header = [_title(name) + " [95% interval]" * (name == first) for name in names]
    table = Listing(header, [[_cell(name, row) for name in names] for row in shown])
    return (
        [table, Text(f"These are the first {len(shown):,} of {total:,} rows.")]
        if total > len(shown)
        else [table]
    )


def grouped(rows: Table, by: Sequence[str] = (), show: int = 15, total: int | None = None) -> list[Block]:
    """A table for each value of the columns `by`. Rows after the first `show` are folded away."""
    groups = defaultdict(list)
    for row in rows:
        title = ", ".join(str(row[name]) for name in by if row.get(name) is not None)
        groups[title].append({name: value for name, value in row.items() if name not in by})
    blocks: list[Block] = []
    for title, group in groups.items():
        size = total or len(group)
        if not show:
            blocks.append(Folded(f"{title or 'The table'}: {count(size, 'row')}", listing(group, size)))
            continue
        blocks += [Heading(title)] * bool(title) + listing(group[:show])
        if size > show:
            blocks.append(Folded(count(size - show, "more row"), listing(group[show:], size - show)))
    shown = (name for name in _MEANINGS if any(row.get(name) is not None for row in rows))
    meanings = [f"{_title(name)}: {_MEANINGS[name]}." for name in shown]
    return [*blocks, *[Bullets(meanings)] * bool(meanings)] or listing([])


def _title(name: str) -> str:
    title = NAMES.get(name, name.replace("_", " "))
    return title[:1].upper() + title[1:] if len(title) > 1 else title


def _cell(name: str, row: Mapping[str, Any]) -> str | Marked:
    # A row's `threshold` is that of its `estimate`, which is of its `statistic`; or else of its pass rate.
    subject = "estimate" if "estimate" in row else "pass_rate"
    value, threshold = row.get(name), row.get("threshold" if name == subject else f"{name}.threshold")
    percent = (row.get("statistic", subject) if name in ("estimate", *_LIMITS) else name) in RATES
    match value:
        case None:
            return ""
        case Estimate():
            return interval(value, percent=percent, threshold=threshold)
        case Marked():
            return value
        case bool():
            return "yes" if value else "no"
        case int() | float():
            if name in _LIMITS:
                return limit(value, percent=percent)
            whole = value == round(value) and not percent
            return f"{value:,.0f}" if whole else number(value, percent=percent, threshold=1)
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case str() if name in _JUDGEMENTS and value in _TONES:
            return marked(value)
    text = NAMES.get(str(value), str(value)) if name == "statistic" else str(value)
    return text[:_LONGEST] + "…" * (len(text) > _LONGEST)


def as_frame(rows: Table) -> "pd.DataFrame":
    """An Estimate becomes columns such as `alpha.value` and `alpha.low`, as in a result's `to_frame()`."""
    import pandas as pd

    estimates = {name for row in rows for name, value in row.items() if isinstance(value, Estimate)}
    return pd.DataFrame([dict(_flat(row, estimates)) for row in rows])


def _flat(row: Mapping[str, Any], estimates: set[str]) -> Iterator[tuple[str, object]]:
    for name, value in row.items():
        if name in estimates:
            parts = value.model_dump() if value else dict.fromkeys(("value", "low", "high", "n"))
            yield from ((f"{name}.{part}", figure) for part, figure in parts.items())
        else:
            yield (
                name,
                value.value
                if isinstance(value, Enum)
                else value.text
                if isinstance(value, Marked)
                else value,
            )


def from_frame(frame: "pd.DataFrame") -> Table:
    """The rows of any frame, with each Estimate's columns put together again."""
    if any(frame.index.names) or frame.index.dtype.kind != "i":
        frame = frame.reset_index()
    whole = {str(name).removesuffix(".value") for name in frame if str(name).endswith(".value")}
    whole = {name for name in whole if {f"{name}.{part}" for part in ("low", "high", "n")} <= set(frame)}
    rows = []
    for cells in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        row: dict[str, Any] = {}
        for column, value in cells.items():
            name = str(column).rpartition(".")[0]
            if name not in whole or str(column).endswith(".threshold"):
                row[str(column)] = value
            elif name not in row:
                parts = {part: cells.get(f"{name}.{part}") for part in Estimate.model_fields}
                row[name] = None if parts["n"] is None else Estimate.model_validate(parts)
        rows.append(row)
    return rows
