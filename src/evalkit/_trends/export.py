"""A scorecard as a file."""

import json
from pathlib import Path

from evalkit._rendering.spreadsheet import write_sheet
from evalkit._trends.scorecard import Card, Point, Scorecard
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location

_FIELDS = ("id", "kind", "suite_version", "revision", "baseline", "regressed", "verdict", "effective_verdict")
_COUNTS = ("pass", "fail", "error", "skipped")
_ENDS = {"": "value", "_low": "low", "_high": "high"}
_FIGURES = {name + suffix: (name, end) for name in ("pass_rate", "score") for suffix, end in _ENDS.items()}


def write_export(result: Scorecard, file: Location) -> None:
    path = Path(file)
    if path.suffix.lower() not in (".csv", ".json") or not path.parent.is_dir():
        raise BadInputError(
            f"{file} cannot be the export. Name a .csv or .json file in a folder that exists."
        )
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps(result.to_dict(), indent=1) + "\n", encoding="utf-8")
        return
    header = ["suite", "subject_kind", "subject", "at", *_FIELDS, *_COUNTS, *_FIGURES]
    points = [(card, point) for card in result.scorecards for point in card.trend]
    parts = list(dict.fromkeys(name for _, point in points for name in point.parts))
    rows = [_row(card, point, parts) for card, point in points]
    write_sheet(path, [*header, "override_by", "override_reason", *parts], rows)


def _row(card: Card, point: Point, parts: list[str]) -> list[str | float | None]:
    found = point.model_dump(mode="json")
    return [
        *(card.suite, card.subject_kind, card.subject, point.at.isoformat()),
        *(found[name] for name in _FIELDS),
        *(found["counts"][name] for name in _COUNTS),
        *(found[name][end] for name, end in _FIGURES.values()),
        *((point.override.by, point.override.reason) if point.override else (None, None)),
        *(rate.value if rate else None for rate in map(point.parts.get, parts)),
    ]
