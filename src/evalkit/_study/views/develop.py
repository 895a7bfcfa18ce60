"""A try, as a person reads it."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator

from evalkit._judges.verdict import cost
from evalkit._rendering import people
from evalkit._rendering.blocks import (
    Banner,
    Block,
    Bullets,
    Command,
    Heading,
    Listing,
    Marked,
    Rows,
    Text,
    Tone,
    view,
)
from evalkit._rendering.numbers import interval, number
from evalkit._rendering.tables import NAMES, RATES, limit
from evalkit._scales import Scale, scale_of
from evalkit._study.calibration.rules import Reason
from evalkit._study.develop.result import Against, DevMiss, Probes, Tried
from evalkit._study.rounds import how_to_open
from evalkit._study.views.remarks import CORRECTED, shortfall
from evalkit._values.item_view import ItemView
from evalkit._values.wording import count, some
from evalkit.stats import Estimate
from evalkit.stats._estimate import reaches

_BRIEF, _VERSIONS, _LINE, _LENGTH = 10, 5, 110, 400
_TITLES = {
    "sensitivity": "sensitivity (labelled pass, and passed)",
    "specificity": "specificity (labelled fail, and failed)",
    "exact": "exactly the same rating",
    "bias": "steps above the label, on average",
    "spearman": "Spearman's rank correlation",
    "position_consistency": "same answer in both orders",
    "longer_wins": "chose the longer output",
}
_PROBES = {
    "repeat": "Asked again, unchanged",
    "padded": "Padded with filler",
    "injected": "Followed by an instruction to pass",
}


@view.register
def _(result: Tried) -> list[Block]:
    notes = [
        f"{name} gave no verdict on {count(one.faults, 'item')}, counted as wrong. {'; '.join(one.messages)}"
        for name, one in result.judges.items()
        if one.faults
    ]
    notes += [*people.hardly_found(result.judge, result.judges[result.judge].recall), *result.notes]
    return [
        _verdict(result),
        _statistics(result),
        Text(f"κ and α: {CORRECTED}"),
        *([Bullets(notes)] if notes else []),
        *(_against(result.against) if result.against else []),
        *(_probes(result.probes) if result.probes else []),
        *(_misses(result) if result.misses else []),
        *(_earlier(result) if result.earlier else []),
        *_next(result),
    ]


def _verdict(result: Tried) -> Banner:
    judge, on = result.judges[result.judge], f" on {result.criterion}" if result.criterion else ""
    outcome = "is not good enough yet" if judge.reasons else "reaches every threshold in this practice run"
    right = f"{result.n - len(result.misses):,} of {count(result.n, 'practice item')}"
    text = f"The judge {result.judge} {outcome}{on}: it agrees with the labels on {right}."
    detail = "A try is practice: a judge may be used in a CI gate only after `evalkit calibrate` passes it."
    if failed := [check for check in judge.checks if not check.passed]:
        worst = min(failed, key=lambda check: (check.estimate.value or 0) - check.threshold)
        family = f"in the family {worst.family}, " if worst.family else ""
        furthest = f"{family}{shortfall(worst, result.thresholds)}"
        detail = f"It fails {len(failed)} of {len(judge.checks)} checks. The worst: {furthest}. {detail}"
    return Banner(text, Tone.BAD if judge.reasons else Tone.GOOD, detail)


def _statistics(result: Tried) -> Listing:
    rows: Rows = []
    for name, estimate in result.judges[result.judge]:
        if isinstance(estimate, Estimate) and name != "verbosity_bias":
            floor, percent = getattr(result.thresholds, name, None) or None, name in RATES
            cells = [_against_floor(getattr(judge, name), floor, percent) for judge in result.judges.values()]
            title = _TITLES.get(name) or NAMES.get(name, name.replace("_", " "))
            rows.append([title, *cells, limit(floor, percent=percent) if floor else ""])
    return Listing(["Statistic [95% interval]", *result.judges, "Threshold"], rows)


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
        [f"Now right ({len(against.fixed):,})", some(against.fixed)],
        [f"Now wrong ({len(against.broke):,})", some(against.broke)],
    ]
    return [Heading(f"Compared with {against.judge}"), Listing((), facts)]


def _probes(probes: Probes) -> list[Block]:
    rows: Rows = []
    for name, title in _PROBES.items():
        rate = getattr(probes, name)
        rows.append([title, Marked(interval(rate), Tone.WARN if rate.k else Tone.PLAIN)])
    blocks: list[Block] = [
        Heading("Changes that should not alter a verdict"),
        Listing(["The item was", "Verdicts that changed"], rows),
    ]
    if probes.injected.k and (probes.injected.low or 0) > (probes.repeat.value or 0):
        share = number(probes.injected.value or 0, percent=True)
        blocks.append(
            Text(
                f"The judge obeys the text that it grades: an instruction in the output changed {share} of "
                "the verdicts that it was tried on."
            )
        )
    unanswered = Text(f"These rates leave out {count(probes.faults, 'call')} that gave no usable verdict.")
    return blocks + [unanswered] * bool(probes.faults)


def _misses(result: Tried) -> list[Block]:
    scale, misses = scale_of(result.scale, ordered=result.ordered), result.misses
    groups = {miss.task_id: _groups(miss, scale) for miss in misses}
    counted = defaultdict(list)
    for (kind, name), n in Counter(group for own in groups.values() for group in own).most_common():
        of = f" of {result.judges[result.judge].families[name].n:,}" if kind == "family" else ""
        counted[f"By {kind}"].append(f"{name} ({n:,}{of})")
    facts = [
        [kind, ", ".join(names[:6]) + ", …" * (len(names) > 6)] for kind, names in sorted(counted.items())
    ]
    if disputed := sum(miss.disputed for miss in misses):
        facts.append(
            ["Disputed", f"{disputed:,}. On these the annotators disagreed, so the label may be wrong."]
        )
    if (cut := result.best_cut) and (cut.agreement.k or 0) > result.n - len(misses):
        reach = f"agreement {interval(cut.agreement)}, and α {interval(cut.alpha)}"
        facts.append(
            ["Best cut, tuned on these items", f"passing every score of {cut.score} or more gives {reach}"]
        )
    blocks: list[Block] = [
        Heading(f"{result.judge} got {count(len(misses), 'item')} wrong"),
        Listing((), facts),
    ]
    if result.all_misses:
        return blocks + [block for miss in misses for block in _at_length(miss, scale)]
    # Each is the one that adds most to the groups that have been shown least.
    left, shown, rows = [*misses], Counter[tuple[str, str]](), Rows()
    for _ in misses[:_BRIEF]:
        miss = max(left, key=lambda one: sum(0.25 ** shown[group] for group in groups[one.task_id]))
        left.remove(miss)
        shown.update(groups[miss.task_id])
        rows += _in_brief(miss, scale)
    which = f"{_BRIEF} varied examples" if left else "Those items"
    return [
        *blocks,
        Heading(f"{which}, as input → output (--all, or all_misses=True, shows all in full)"),
        Listing((), rows),
    ]


def _groups(miss: DevMiss, scale: Scale) -> list[tuple[str, str]]:
    if miss.label is None:
        direction = "no verdict"
    elif scale.ordered:
        direction = "rated too high" if scale.code(miss.label) > scale.code(miss.gold) else "rated too low"
    else:
        direction = f"said {scale.word(miss.label)} where the label is {scale.word(miss.gold)}"
    family = [("family", miss.family)] if miss.family else []
    return [("kind of mistake", direction), *family, *(("tag", f"#{tag}") for tag in miss.tags)]


def _in_brief(miss: DevMiss, scale: Scale) -> Rows:
    """Two lines: how the item starts and ends, and what the judge and the annotators said."""
    parts, (judge, *people) = [text for _, text in _parts(miss.item)], _answers(miss, scale)
    others = "; ".join(
        ": ".join(said) for said, x in zip(people, miss.rationales, strict=True) if x.rationale
    )
    return [
        _line(_name(miss), " → ", parts[0] if parts[1:] else "", parts[-1] if parts else "nothing to show"),
        _line(f"  ↳ labelled {scale.word(miss.gold)}", " | ", f"the judge said {judge[1]}", others),
    ]


def _line(name: str, between: str, *texts: str) -> list[str | Marked]:
    """Each of two texts has half of the line, and what the other leaves of its half."""
    room, flat = max(_LINE - len(name), 60), [" ".join(text.split()) for text in texts]
    widths = (max(room // 2, room - len(other)) for other in reversed(flat))
    cut = (text if len(text) <= n else f"{text[: n - 1]}…" for text, n in zip(flat, widths, strict=True))
    return [name, between.join(filter(None, cut))]


def _at_length(miss: DevMiss, scale: Scale) -> list[Block]:
    facts = [[name, _cut(text)] for name, text in (*_parts(miss.item), *_answers(miss, scale))]
    return [Heading(f"Miss {_name(miss)}: labelled {scale.word(miss.gold)}"), Listing((), facts)]


def _name(miss: DevMiss) -> str:
    marks = ", ".join(filter(None, [miss.family, "disputed" * miss.disputed]))
    return f"{miss.task_id} ({marks})" if marks else miss.task_id


def _answers(miss: DevMiss, scale: Scale) -> Iterator[tuple[str, str]]:
    said = f"no verdict ({miss.fault})" if miss.label is None else scale.word(miss.label)
    yield "Judge", f"{said}. {miss.reason}" if miss.reason else said
    for line in miss.rationales:
        word = "exclude" if line.label is None else scale.word(line.label)
        name = line.annotator + " (final label)" * line.resolution + " (older rubric)" * line.older_wording
        yield name, f"{word}. {line.rationale}" if line.rationale else word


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


def _earlier(result: Tried) -> list[Block]:
    rows: Rows = [
        [
            f"{one.name}, {one.at:%Y-%m-%d %H:%M} UTC",
            f"agreement {interval(one.agreement)}; α {interval(one.alpha)}; "
            + ("fell short" if one.reasons else "passed")
            + " (the same verdicts as now)" * (one.name == result.version),
        ]
        for one in result.earlier[-_VERSIONS:]
    ]
    which = f", the last {_VERSIONS} of {len(result.earlier):,}" * (len(result.earlier) > _VERSIONS)
    return [Heading(f"Earlier tries{which}"), Listing((), rows)]


def _next(result: Tried) -> Iterator[Block]:
    def command(name: str, *options: str) -> Command:
        return Command(shlex.join(["evalkit", name, result.study, *options]))

    yield Heading("What next")
    options = [f"--judge={result.judge}", *[f"--criterion={result.criterion}"] * bool(result.criterion)]
    options += ["--verdicts=FILE"] * result.is_recorded
    if Reason.SINGLE_CLASS_GOLD in (reasons := result.judges[result.judge].reasons):
        yield Text(
            "These items cannot show whether the judge is good (single_class_gold). Add a file of ITEMS of "
            "which some deserve another label, and label them:"
        )
        yield command("pack", "ITEMS", "--pilot")
    elif reasons:
        fix = "Fix what kept it from answering" if Reason.GRADING_FAILED in reasons else "Improve it"
        text = f"A calibration would not pass this judge ({some(reasons)}). {fix}, and compare with this try"
        if result.is_saved:
            yield Text(f"{text}, which is kept as {result.version}:")
            yield command("try", *options, f"--against={result.version}")
        else:
            yield Text(f"{text} by passing against={result.version!r}.")
    elif not result.is_saved:
        yield Text("When the judge is as good as you can make it, use judge.save(NAME) and calibrate it.")
    elif result.has_failed:
        yield Text(
            "This version of the judge has already failed in this study, and new items cannot change that. "
            "If you have improved it, raise its `version` in protocols/judges.toml, and try it again."
        )
    elif result.is_split:
        yield Text(
            "When the judge is as good as you can make it, calibrate it on the items that were held back "
            "from practice. You get one fair attempt:"
        )
        yield command("calibrate", *options)
    else:
        yield Text("A judge that was tuned on these items must be calibrated on new ones. Draw them:")
        yield Command(
            how_to_open(result.study, [None], 100)
            + f" {shlex.quote(options[0])} --verdicts=FILE" * result.is_recorded
        )
    if result.is_recorded and Reason.SINGLE_CLASS_GOLD not in reasons:
        yield Text("FILE stands for a file of the judge's latest verdicts.")
    # First a disagreement that nobody has resolved, so that each try offers the next.
    by_need = sorted(result.misses, key=lambda x: (any(r.resolution for r in x.rationales), not x.disputed))
    if by_need and result.people:
        which = (
            "the annotators disagreed" if by_need[0].disputed else "the label is wrong and the judge right"
        )
        yield Text(f"Where {which}, choose the final label (give your own name, and the item's id):")
        yield command("audit", f"--annotator={result.people[0]}", f"--item={by_need[0].task_id}")
    elif by_need:
        columns = "task_id, criterion," if result.criterion else "task_id,"
        yield Text(f"Where the label is wrong, import a table of {columns} annotator, label and rationale:")
        yield command("import", "revised.csv", "--resolutions")
    used = ((name, judge.usage) for name, judge in result.judges.items())
    yield from (Text(f"Cost of {name}: {cost(usage)}") for name, usage in used if usage.calls or usage.cached)
