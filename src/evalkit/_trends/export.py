"""A scorecard as a file."""

import json
from pathlib import Path

from evalkit._rendering.html import as_fragment
from evalkit._rendering.spreadsheet import write_sheet
from evalkit._runner.page import page
from evalkit._trends.scorecard import Card, Point, Scorecard
from evalkit._trends.views import to_send
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location

_FIELDS = ("id", "kind", "suite_version", "revision", "baseline", "regressed", "verdict", "effective_verdict")
_COUNTS = ("pass", "fail", "error", "skipped")
_ENDS = {"": "value", "_low": "low", "_high": "high"}
_FIGURES = {name + suffix: (name, end) for name in ("pass_rate", "score") for suffix, end in _ENDS.items()}


def write_export(result: Scorecard, file: Location) -> None:
    path = Path(file)
    if (kind := path.suffix.lower()) not in (".html", ".csv", ".json") or not path.parent.is_dir():
        raise BadInputError(f"--export is {file}. Name a .html, .csv or .json file in a folder that exists.")
    if kind == ".html":
        path.write_bytes(page("Scorecard", f"<h1>Scorecard</h1>{as_fragment(to_send(result))}"))
    elif kind == ".json":
        path.write_text(json.dumps(result.to_dict(), indent=1) + "\n", encoding="utf-8")
    else:
        _write_csv(result, path)


def _write_csv(result: Scorecard, path: Path) -> None:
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
