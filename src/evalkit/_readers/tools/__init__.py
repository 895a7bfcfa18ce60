"""Other programs' files, turned into the table that a command asks for."""

from dataclasses import replace
from enum import StrEnum

from evalkit._readers.cells import CellError
from evalkit._readers.columns import Request, Role
from evalkit._readers.json_rows import read_mappings
from evalkit._readers.table import Table
from evalkit._readers.tools import inspect_log, label_studio, promptfoo
from evalkit._readers.tools.samples import IDS, rows_for, with_labels
from evalkit._values.errors import BadInputError


class Tool(StrEnum):
    """Another program whose files can be read."""

    INSPECT = "inspect"
    PROMPTFOO = "promptfoo"
    LABEL_STUDIO = "label-studio"


_EVERY_TOOL = (Role.ITEMS, Role.CASES, Role.OUTPUTS, Role.RATINGS)
_READERS = {
    Tool.INSPECT: (inspect_log.samples, Role.VERDICTS, "an Inspect log (.eval or .json)"),
    Tool.PROMPTFOO: (promptfoo.samples, Role.VERDICTS, "a file written by promptfoo eval --output FILE.json"),
    Tool.LABEL_STUDIO: (label_studio.samples, Role.LABELS, "a Label Studio export as JSON (not JSON-MIN)"),
}


def read_tool(request: Request, tool: Tool, data: bytes) -> Table:
    read, own_role, kind = _READERS[tool]
    if request.role not in (*_EVERY_TOOL, own_role):
        whose = {Role.LABELS: "annotators' ", Role.VERDICTS: "judges' "}.get(request.role, "")
        raise BadInputError(
            f"{request.name}: {whose}{request.role} cannot be read from {tool}'s files. "
            f"Give the {request.role} as a .csv, .tsv or .xlsx file, which is read as an ordinary table."
        )
    try:
        placed = [*rows_for(request, with_labels(read(request, data), request))]
    except BadInputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, CellError):
        raise BadInputError(
            f"{request.name} is not {kind}. Give such a file, or leave out --from {tool}."
        ) from None
    # The id has been found already, under whatever name, and so has a control or a score as the label.
    chosen = tool is Tool.LABEL_STUDIO or (tool, request.mapping.get("label")) == (Tool.PROMPTFOO, "score")
    found = (*IDS, "label") if chosen else IDS
    mapping = {ours: theirs for ours, theirs in request.mapping.items() if ours not in found}
    rows = [row for _, row in placed]
    return replace(read_mappings(replace(request, mapping=mapping), rows, lambda i: placed[i][0]), tool=tool)
