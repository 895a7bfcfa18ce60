"""The sections of a calibration report that follow its verdict."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING

from evalkit._study.calibration.result import Calibration, JudgeResult
from evalkit._study.calibration.rules import Check, Measures
from evalkit._study.views.verdict import SYMBOLS, limit, marked, verdict
from evalkit._views import plots
from evalkit._views.blocks import Block, Bullets, Folded, Heading, Listing, Marked, Plot, Rows, Text, Tone
from evalkit._views.numbers import interval
from evalkit._wording import count
from evalkit.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Section = Callable[[Calibration], list[Block]]
# The record lists them all.
MOST_MISSES = 100
_MOST_PLOTTED = 30


def _measured(result: Calibration) -> dict[str, JudgeResult]:
    return {name: judge for name, judge in result.judges.items() if judge.confusion}


def _needs_judges(section: Section) -> Section:
    @wraps(section)
    def shown(result: Calibration) -> list[Block]:
        return section(result) if _measured(result) else [Text("Not shown: no judge was measured.")]

    return shown


def _shown(estimate: Estimate | None) -> str:
    return interval(estimate) if estimate else "–"


def _check_table(checks: tuple[Check, ...]) -> Listing:
    def settled(check: Check) -> str:
        if check.settled:
            return "yes"
        if check.more_labels is None:
            return "no; too close to settle"
        return f"no; about {count(check.more_labels, 'more label')}"

    rows: Rows = [
        [
            SYMBOLS[check.statistic] + (f" in {check.family}" if check.family is not None else ""),
            interval(check.estimate, threshold=check.threshold),
            f"≥ {limit(check)}",
            Marked("pass", Tone.GOOD) if check.passed else Marked("fail", Tone.BAD),
            settled(check),
        ]
        for check in checks
    ]
    return Listing(["Check", "Estimate [95% interval]", "Threshold", "Result", "Settled"], rows)


def checks(result: Calibration) -> list[Block]:
    if result.gold is None:
        return [Text("Not shown: the calibration is void.")]
    basis = (
        "the lower end of its interval" if result.thresholds.decide_on == "lower_bound" else "its estimate"
    )
    blocks: list[Block] = [Text(f"Each check is decided on {basis}.")]
    if result.verifier:
        blocks += [
            Heading(f"Gold against the verifier, {result.verifier.name}"),
            _check_table((result.verifier.check,)),
        ]
    for name, judge in _measured(result).items():
        blocks += [Heading(f"{name}: {marked(judge.outcome).text}"), _check_table(judge.checks)]
    if result.annotators:
        rows = [[" and ".join(p.pair), f"{p.kappa.n:,}", interval(p.kappa)] for p in result.annotators]
        blocks += [
            Heading("Between annotators (reported, never gated on)"),
            Listing(["Annotators", "Items", "κ"], rows),
        ]
    return blocks


def _role(family: Measures, result: Calibration) -> str:
    if family.gating:
        return "checked"
    if family.confusion.n < result.thresholds.family_min_n:
        return "directional"
    return "not gated on" if result.thresholds.family_alpha is False else "one class: agreement only"


def _group_table(result: Calibration, kind: str, groups: Mapping[str, Measures]) -> Listing:
    threshold = result.thresholds.family_alpha or None
    rows = [
        [name, interval(group.agreement), interval(group.kappa), interval(group.alpha, threshold=threshold)]
        + ([_role(group, result)] if kind == "Family" else [])
        for name, group in groups.items()
    ]
    return Listing([kind, "Agreement", "κ", "α", *(["Standing"] if kind == "Family" else [])], rows)


@_needs_judges
def families(result: Calibration) -> list[Block]:
    blocks: list[Block] = [_forest(result)]
    for name, judge in _measured(result).items():
        tables = [
            _group_table(result, kind, groups)
            for kind, groups in (("Family", judge.families), ("Stratum", judge.strata))
            if groups
        ]
        blocks += [Folded(f"{name}, in figures", tables)] if tables else []
    return blocks


def _forest(result: Calibration) -> Plot:
    judges = _measured(result)
    groups = next(iter(judges.values())).families
    names = sorted(sorted(groups, key=lambda name: -groups[name].confusion.n)[:_MOST_PLOTTED])
    labels = [f"All items\nn = {result.gold.n if result.gold else 0:,}"]
    for name in names:
        role = "" if groups[name].gating else f", {_role(groups[name], result)}"
        labels.append(f"{name[:32]}\nn = {groups[name].confusion.n:,}{role}")

    def draw(axes: "Axes") -> None:
        lowest = 0.0
        for index, (name, judge) in enumerate(judges.items()):
            # The space keeps a name that starts with "_" in the legend.
            axes.plot([], [], label=" " + name[:32], **plots.series(index))
            for row, alpha in enumerate([judge.alpha, *(judge.families[key].alpha for key in names)]):
                if alpha and alpha.low is not None:
                    y = row + ((index + 0.5) / len(judges) - 0.5) * 0.8
                    filled = row == 0 or groups[names[row - 1]].gating
                    plots.draw_interval(axes, alpha, y, index, filled=filled)
                    lowest = min(lowest, alpha.low)
        for row in range(0, len(labels), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0)
        spans = [
            (result.thresholds.alpha, -0.5, 0.5),
            (result.thresholds.family_alpha, 0.5, len(labels) - 0.5),
        ]
        for label, (threshold, top, bottom) in zip(
            ("threshold", None), [s for s in spans if s[0]], strict=False
        ):
            axes.plot([threshold] * 2, [top, bottom], label=label, **plots.THRESHOLD)
        axes.set(xlim=(lowest - 0.04, 1.04), ylim=(len(labels) - 0.5, -0.5))
        axes.set_xlabel("Krippendorff's α with its 95% interval (0 is chance, 1 is perfect)")
        axes.set_yticks(range(len(labels)), labels)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
        axes.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0))

    height = 0.8 + len(labels) * max(0.45, 0.13 * len(judges))
    return Plot(
        "Forest plot of α by family for each judge, with intervals and the threshold",
        draw,
        (9.0, max(height, 2.0)),
    )


@_needs_judges
def confusion(result: Calibration) -> list[Block]:
    blocks: list[Block] = []
    for name, judge in _measured(result).items():
        if table := judge.confusion:
            rows = [
                [
                    "Gold passes",
                    f"{table.tp:,}",
                    count(table.fn, "false fail"),
                    f"sensitivity {_shown(judge.sensitivity)}",
                ],
                [
                    "Gold fails",
                    count(table.fp, "false pass", "false passes"),
                    f"{table.tn:,}",
                    f"specificity {_shown(judge.specificity)}",
                ],
            ]
            blocks += [
                Heading(name),
                Listing(["", "Judge passes", "Judge fails", "Share that it gets right"], rows),
            ]
    return blocks


@_needs_judges
def verbosity(result: Calibration) -> list[Block]:
    def reading(r: Estimate | None) -> str:
        if r is None or r.low is None or r.high is None:
            return "–"
        return (
            "favours long outputs"
            if r.low > 0
            else "favours short outputs"
            if r.high < 0
            else "no clear bias"
        )

    rows = [
        [name, _shown(j.verbosity_bias), reading(j.verbosity_bias)] for name, j in _measured(result).items()
    ]
    return [Listing(["Judge", "Pearson's r [95% interval]", "Reading"], rows)]


@_needs_judges
def misses(result: Calibration) -> list[Block]:
    blocks: list[Block] = []
    for name, judge in _measured(result).items():
        rows = [
            [
                miss.task_id,
                miss.family or "",
                "false fail" if miss.gold else "false pass",
                result.excerpts.get(miss.task_id, ""),
            ]
            for miss in sorted(judge.wrong, key=lambda miss: miss.gold)[:MOST_MISSES]
        ]
        if not rows:
            blocks.append(Text(f"{name} got no item wrong."))
            continue
        rest = [Text(f"record.json lists all {len(judge.wrong):,}.")] if len(judge.wrong) > len(rows) else []
        table = Listing(["Item", "Family", "Mistake", "How it starts"], rows)
        blocks.append(Folded(f"{name}: {count(len(judge.wrong), 'item')}", [table, *rest]))
    return blocks


def limitations(result: Calibration) -> list[Block]:
    return [Bullets(result.limitations) if result.limitations else Text("None was registered.")]


def provenance(result: Calibration) -> list[Block]:
    source = result.provenance
    amendments = [f"{a.at:%Y-%m-%d} ({', '.join(a.changes)}): {a.reason}" for a in source.amendments]
    facts = [
        ["Record", result.id],
        ["Calibrated", f"{result.at:%Y-%m-%d %H:%M} UTC"],
        ["First registered", f"{source.registered_at:%Y-%m-%d %H:%M} UTC"],
        ["Registration", source.registration],
        ["Protocol SHA-256", source.protocol_sha256],
        ["Amendments", "\n".join(amendments) or "none"],
        ["Annotators", ", ".join(f"{name} ({kind})" for name, kind in source.annotators.items())],
        ["Versions", ", ".join(f"{name} {version}" for name, version in source.versions.items())],
    ]
    judges = [
        [
            name,
            f"{j.identity.provider}: {j.identity.model}",
            j.identity.version or "–",
            j.identity.id,
            j.identity.rubric or "–",
        ]
        for name, j in result.judges.items()
    ]
    return [
        Listing([], facts),
        Folded(
            "The judges' identities", [Listing(["Judge", "Model", "Version", "Identity", "Rubric"], judges)]
        ),
    ]


SECTIONS: dict[str, Section] = {
    section.__name__: section
    for section in (verdict, checks, families, confusion, verbosity, misses, limitations, provenance)
}
