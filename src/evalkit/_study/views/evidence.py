"""The sections of a calibration report that follow its verdict."""

from collections.abc import Callable

from evalkit._study.calibration.result import Calibration
from evalkit._study.views import pictures, tables
from evalkit._study.views.verdict import verdict
from evalkit._views.blocks import Block, Bullets, Folded, Listing, Text
from evalkit._views.tables import grouped


def checks(result: Calibration) -> list[Block]:
    blocks = grouped(tables.checks(result), ["judge"])
    for rows in filter(None, (tables.verifier(result), tables.annotators(result))):
        blocks += grouped(rows)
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


SECTIONS: dict[str, Callable[[Calibration], list[Block]]] = {
    **{section.__name__: section for section in (verdict, checks, limitations, provenance)},
    "families": lambda result: [pictures.families(result), *grouped(tables.families(result), ["judge"], 0)],
    "confusion": lambda result: grouped(tables.confusion(result), ["judge"]),
    "verbosity": lambda result: grouped(tables.verbosity(result)),
    "misses": lambda result: grouped(tables.misses(result), ["judge"], 0),
}
