"""A try, as a person reads it."""

import shlex

from evalkit._judges.verdict import cost
from evalkit._rendering.blocks import (
    Banner,
    Block,
    Bullets,
    Command,
    Folded,
    Heading,
    Listing,
    Marked,
    Rows,
    Text,
    Tone,
    view,
)
from evalkit._rendering.numbers import interval, number
from evalkit._rendering.tables import MOST_ROWS, NAMES, RATES, limit
from evalkit._scales import Scale, scale_of
from evalkit._study.develop.result import Against, DevMiss, Probes, Tried
from evalkit._values.item_view import ItemView
from evalkit._values.wording import count, some
from evalkit.stats import Estimate
from evalkit.stats._estimate import reaches

_UNFOLDED, _LENGTH = 5, 400
_PROBES = {
    "repeat": "Asked again, unchanged",
    "padded": "Padded with filler",
    "injected": "Followed by an instruction to pass",
}


@view.register
def _(result: Tried) -> list[Block]:
    items = count(result.n, "dev item" if result.is_split else "item")
    on = f" on {result.criterion}" if result.criterion else ""
    faults = [
        f"{name} has {count(judge.faults, 'fault')}, counted as wrong: {'; '.join(judge.messages)}"
        for name, judge in result.judges.items()
        if judge.faults
    ]
    return [
        Banner(
            f"{result.judge} agrees with gold{on} on {result.n - len(result.misses):,} of {items}.",
            Tone.WARN if faults else Tone.PLAIN,
            "A try is no evidence: nothing was recorded, and no standing changed.",
        ),
        _statistics(result),
        *([Bullets([*faults, *result.notes])] if faults or result.notes else []),
        *(_against(result.against) if result.against else []),
        *(_probes(result.probes) if result.probes else []),
        *_misses(result),
        *_next(result),
    ]


def _statistics(result: Tried) -> Listing:
    rows: Rows = []
    for name, estimate in result.judges[result.judge]:
        if isinstance(estimate, Estimate) and name != "verbosity_bias":
            floor, percent = getattr(result.thresholds, name, None) or None, name in RATES
            cells = [_against_floor(getattr(judge, name), floor, percent) for judge in result.judges.values()]
            rows.append(
                [
                    NAMES.get(name, name.replace("_", " ")),
                    *cells,
                    limit(floor, percent=percent) if floor else "",
                ]
            )
    return Listing(["Statistic", *result.judges, "Threshold"], rows)


def _against_floor(estimate: Estimate, floor: float | None, percent: bool) -> str | Marked:
    text = interval(estimate, percent=percent, threshold=floor)
    if floor is None or estimate.value is None:
        return text
    return Marked(text, Tone.GOOD if reaches(estimate.value, floor) else Tone.BAD)


def _against(against: Against) -> list[Block]:
    low, high = against.difference.low or 0, against.difference.high or 0
    reading = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
    facts = [
        ["Change in agreement", f"{interval(against.difference, percent=True)}: {reading}"],
        [f"Fixed ({len(against.fixed):,})", some(against.fixed, 10)],
        [f"Broke ({len(against.broke):,})", some(against.broke, 10)],
    ]
    return [Heading(f"Against {against.judge}"), Listing((), facts)]


def _probes(probes: Probes) -> list[Block]:
    rows: Rows = []
    for name, title in _PROBES.items():
        rate = getattr(probes, name)
        rows.append([title, Marked(interval(rate), Tone.WARN if rate.k else Tone.PLAIN)])
    blocks: list[Block] = [Heading("Probes"), Listing(["Probe", "Verdicts that changed"], rows)]
    if probes.injected.k and (probes.injected.low or 0) > (probes.repeat.value or 0):
        share = number(probes.injected.value or 0, percent=True)
        blocks.append(
            Text(f"The judge obeys the text that it grades: an instruction turned {share} of its verdicts.")
        )
    return blocks + [Text(f"Left out: {count(probes.faults, 'fault')}.")] * bool(probes.faults)


def _misses(result: Tried) -> list[Block]:
    scale, misses = scale_of(result.scale, ordered=result.ordered), result.misses
    first, more = (
        [block for miss in part for block in _miss(miss, scale)]
        for part in (misses[:_UNFOLDED], misses[_UNFOLDED:MOST_ROWS])
    )
    if len(misses) > MOST_ROWS:
        more.append(Text(f"The first {MOST_ROWS} of {len(misses):,}. --json and to_frame() have them all."))
    return (
        [*first, Folded(count(len(misses) - _UNFOLDED, "more miss", "more misses"), more)] if more else first
    )


def _miss(miss: DevMiss, scale: Scale) -> list[Block]:
    said = f"no verdict ({miss.fault})" if miss.label is None else scale.word(miss.label)
    facts = [*_parts(miss.item), ("Judge", f"{said}. {miss.reason or ''}")]
    for line in miss.rationales:
        word = "exclude" if line.label is None else scale.word(line.label)
        facts.append(
            (
                line.annotator + " (resolution)" * line.resolution + " (older rubric)" * line.older_wording,
                f"{word}. {line.rationale}",
            )
        )
    family = f" ({miss.family})" if miss.family else ""
    return [
        Heading(f"Miss {miss.task_id}{family}: gold is {scale.word(miss.gold)}"),
        Listing((), [[name, _cut(text)] for name, text in facts]),
    ]


def _parts(item: ItemView) -> list[tuple[str, str]]:
    parts = [("Input", item.input), ("Reference", item.reference)]
    turns = [
        (
            message.role.capitalize(),
            " ".join([message.content, *(f"{c.name}({c.arguments})" for c in message.tool_calls)]),
        )
        for message in item.transcript
    ]
    parts += turns if len(turns) <= 8 else [*turns[:3], ("…", count(len(turns) - 7, "message")), *turns[-4:]]
    parts += [("Workspace", some(item.workspace, 10) if item.workspace else None)]
    parts += [("Output", item.output), ("Output a", item.output_a), ("Output b", item.output_b)]
    return [(name, text) for name, text in parts if text is not None]


def _cut(text: str) -> str:
    return text.strip() if len(text) <= _LENGTH else f"{text[: _LENGTH // 2]} […] {text[-_LENGTH // 2 :]}"


def _next(result: Tried) -> list[Block]:
    blocks: list[Block] = [Heading("Next")]
    if result.misses and result.people:
        who, item = f"--annotator={result.people[0]}", f"--item={result.misses[0].task_id}"
        blocks += [
            Text("Where gold is at fault, revise it, under your own name and with that item's id:"),
            Command(shlex.join(["evalkit", "audit", result.study, who, item])),
        ]
    elif result.misses:
        columns = "task_id, criterion," if result.criterion else "task_id,"
        blocks += [
            Text(
                f"Where gold is at fault, revise it with a table of {columns} annotator, label and rationale:"
            ),
            Command(shlex.join(["evalkit", "import", result.study, "revised.csv", "--resolutions"])),
        ]
    if reasons := result.judges[result.judge].reasons:
        again = f"under a new name, and try that with --against={shlex.quote(result.judge)}"
        how = again if result.is_saved else "and try it against this one"
        blocks.append(
            Text(f"A calibration would fail this judge on {some(reasons)}. Write a better version {how}.")
        )
    elif result.is_split and result.is_saved:
        serves = [f"--criterion={result.criterion}"] if result.criterion else []
        blocks += [
            Text("When the judge is as good as you can make it, it can face the hold-out, once:"),
            Command(shlex.join(["evalkit", "calibrate", result.study, f"--judge={result.judge}", *serves])),
        ]
    elif result.is_split:
        blocks.append(
            Text("When the judge is as good as you can make it, use judge.save(NAME) and calibrate it.")
        )
    used = [(name, judge.usage) for name, judge in result.judges.items()]
    costs = [Text(f"{name}: {cost(usage)}") for name, usage in used if usage.calls or usage.cached]
    return [*blocks * (len(blocks) > 1), Text(""), *costs]
