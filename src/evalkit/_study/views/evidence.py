"""The sections of a calibration report that follow its verdict."""

from collections.abc import Callable

from evalkit._rendering.blocks import Block, Folded, Listing
from evalkit._rendering.tables import grouped
from evalkit._study.calibration.result import Calibration
from evalkit._study.views import pictures, tables
from evalkit._study.views.advice import next_steps
from evalkit._study.views.remarks import remarks
from evalkit._study.views.verdict import first_screen, limitations, verdict

_EACH = ["criterion", "judge"]


def checks(result: Calibration) -> list[Block]:
    blocks = grouped(tables.checks(result), _EACH)
    for table in (tables.verifier, tables.ceiling, tables.annotators):
        blocks += grouped(rows) if (rows := table(result)) else []
    return blocks


def families(result: Calibration) -> list[Block]:
    drawn = [pictures.families(part, name) for name, part in result.worst_first.items()]
    return [*drawn, *grouped(tables.families(result), _EACH, 0)]


def confusion(result: Calibration) -> list[Block]:
    maps: list[Block] = [
        pictures.confusion(part, criterion, name)
        for criterion, part in result.worst_first.items()
        for name, judge in tables.measured(part).items()
        if not judge.confusion
    ]
    rows = tables.confusion(result)
    return maps + (grouped(rows, _EACH) if rows or not maps else [])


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
    everyone = {name: j for part in result.by_criterion.values() for name, j in part.judges.items()}
    judges = [
        [
            name,
            f"{j.identity.provider}: {j.identity.model}",
            j.identity.version or "–",
            j.identity.id,
            j.identity.rubric or "–",
        ]
        for name, j in everyone.items()
    ]
    return [
        Listing([], facts),
        Folded(
            "The exact version of each judge",
            [Listing(["Judge", "Model", "Version", "Identity (a hash)", "Rubric"], judges)],
        ),
    ]


SECTIONS: dict[str, Callable[[Calibration], list[Block]]] = {
    "verdict": lambda result: verdict(result, on_a_page=True),
    "headline": first_screen,
    "remarks": remarks,
    "checks": checks,
    "families": families,
    "confusion": confusion,
    "limitations": limitations,
    "provenance": provenance,
    "next_steps": next_steps,
    "verbosity": lambda result: grouped(tables.verbosity(result)),
    "misses": lambda result: grouped(tables.misses(result), _EACH, 0),
}
