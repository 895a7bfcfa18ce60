"""Each command's arguments, flags and help, made from its function's signature and docstring."""

import inspect
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, get_args

from typer import Argument, Option, Typer
from typer.main import get_command

import evalkit
from evalkit._values.errors import BadInputError

# `evalkit --help` prints these, without loading any command.
COMMANDS = {
    "demo": "Make a workspace with the worked example, calibrated.",
    "init": "Make a workspace: empty, or with a study started from one table.",
    "agree": "Measure agreement in any table of ratings.",
    "plan": "Work out how many labels a study needs.",
    "register": "Freeze a study's protocol and calibration notebook.",
    "pack": "Add items to a study's blinded pack.",
    "label": "Open the labelling notebook.",
    "audit": "Open the audit notebook, to resolve disagreements.",
    "annotate": "Have a model annotator label the pack.",
    "template": "Write a sheet to label elsewhere.",
    "import": "Bring labels in, all or none.",
    "try": "Measure a judge on a study's dev share, and show its misses.",
    "calibrate": "Measure judges against gold, and freeze the report.",
    "rate": "Estimate true rates and differences from a judge and a few labels.",
    "publish": "Freeze a suite's settings and cases as its next version.",
    "run": "Score outputs against a suite.",
    "gate": "Score outputs, and decide whether they may merge.",
    "baseline": "Pin a run or a gate as its suite and subject's baseline.",
    "override": "Overrule a failed gate, with a signed reason.",
    "check": "Exit by a gate's effective verdict.",
    "compare": "Compare two sets of outputs, case by case.",
    "status": "Show where each study, judge and suite stands.",
    "monitor": "Score production sessions by their signals alone.",
    "scorecard": "Show each suite and subject's latest figures and trend.",
    "results": "Print every EvalResult as JSON Lines.",
    "findings": "List every calibration, failed and void ones too, and every regression.",
    "show": "Show one record.",
    "verify": "Check that the evidence is whole.",
}
_FUNCTIONS = {"import": "import_labels", "try": "try_judge"}
_IN_MARKDOWN = ("scorecard", "findings", "show")
_PARAMETER = re.compile(r"^(\w[\w, ]*?)(?: :.*)?\n((?: +.*\n?)+)", re.MULTILINE)
_MANY = list[str] | None


class Answered(NamedTuple):
    result: Any
    as_markdown: bool


class _Spelling(NamedTuple):
    """How a parameter is typed, where its name and annotation do not say."""

    metavar: str | None = None
    read: Callable[[Any], object] | None = None
    typed: Any = None
    flag: str | None = None
    help: str | None = None


def _mapping(flag: str, example: str) -> Callable[[list[str]], dict[str, str]]:
    def read(pairs: list[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for pair in pairs:
            name, _, value = (part.strip() for part in pair.partition("="))
            if not name or not value or found.setdefault(name, value) != value:
                raise BadInputError(f'{flag} "{pair}" cannot be used. Map each name once, as in {example}.')
        return found

    return read


def _read_as(read: Callable[[str], object], rule: str) -> Callable[[str], object]:
    def checked(text: str) -> object:
        try:
            return read(text)
        except ValueError:
            raise BadInputError(f'"{text}" cannot be used: {rule}.') from None

    return checked


_names = _Spelling("A,B", lambda text: [name.strip() for name in text.split(",")])
_alpha = _read_as(lambda text: text.lower() != "false" and float(text), "an α takes a number or false")
_sizes = _read_as(lambda text: [*map(int, text.split(","))], "--sizes takes whole numbers, as in 50,100")
_shares = _read_as(lambda text: [*map(float, text.split(","))], "--shares takes numbers, as in 0.7,0.2,0.1")
_METAVARS = {
    "NAME": "against annotator criterion judge revoke round study subject suite",
    "FILE": "certfile export junit key keyfile plot summary table",
    "COLUMN": "by cluster",
    "GIT_REF": "base since",
    "REASON": "abandon amend",
    "ADDRESS": "host",
    "URL": "url",
    "KIND": "subject_kind",
}
# A key such as "init.judges" holds for that command alone.
_SPELLINGS = {
    **{name: _Spelling(metavar) for metavar, names in _METAVARS.items() for name in names.split()},
    **dict.fromkeys(["verdicts", "verdicts_a", "verdicts_b"], _Spelling("FILE", typed=_MANY)),
    **dict.fromkeys(["alpha", "family_alpha"], _Spelling("X|false", _alpha, str | None)),
    **dict.fromkeys(["raters", "people", "init.judges"], _names),
    "all_misses": _Spelling(flag="--all"),
    "scale": _Spelling("A,B,C"),
    "shares": _Spelling("X,X", _shares, str | None),
    "minimums": _Spelling("NAME=VALUE", _mapping("--min", "kappa=0.6"), _MANY, "--min"),
    "sizes": _Spelling("N,N", _sizes, str | None),
    "judges": _Spelling("NAME", typed=_MANY, flag="--judge"),
    "columns": _Spelling(
        "OURS=THEIRS", _mapping("--column", "task_id=uuid"), _MANY, "--column", "Map a column's name."
    ),
    "from_tool": _Spelling(
        "TOOL", flag="--from", help="The file's writer: inspect, promptfoo or label-studio."
    ),
    "workspace": _Spelling("DIR", help="Default: the nearest folder with protocols/."),
    "notebook": _Spelling(help="Record the same verdict without the report."),
    "browser": _Spelling(help="Only print the address to open."),
}
_ARGUMENT_METAVARS = {"source": "STUDY|FILE", "record": "ID", "directory": "DIR"}
_RANGES: dict[str, dict[str, Any]] = {"port": {"min": 0, "max": 65535}}


def parse_and_call(arguments: list[str]) -> Answered | int:
    """What the command answered; after `--help`, the exit code."""
    app: Any = get_command(application(arguments[0]))
    parameters = app.commands[arguments[0]].params if arguments[0] in COMMANDS else ()
    valued = {one.opts[0] for one in parameters if one.param_type_name == "option" and not one.is_flag}
    # With `--revision $UNSET --strict`, the flag would become the revision, and be lost.
    for flag, value in pairwise(arguments):
        if flag in valued and re.fullmatch(r"--[a-z][a-z-]*(=.*)?", value):
            raise BadInputError(f"{flag} lacks its value, and would take the flag {value} for it. Give one.")
    answered: Answered | int = app.main(arguments, "evalkit", standalone_mode=False)
    return answered


def application(*loaded: str) -> Typer:
    """Every command by name, and those that are `loaded` in full."""
    app = Typer(
        help="Find out whether an LLM judge can be trusted, and gate CI on the answer.\n\n"
        "Exit codes: 0 yes, 1 no, 2 bad input, 3 void, damaged evidence or a broken run.",
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, summary in COMMANDS.items():
        app.command(name, help=summary)(_command(name) if name in loaded else lambda: None)
    return app


def _command(name: str) -> Callable[..., Answered]:
    function = getattr(evalkit, _FUNCTIONS.get(name, name))
    own = inspect.signature(function).parameters
    spellings = {key: _SPELLINGS.get(f"{name}.{key}") or _SPELLINGS.get(key, _Spelling()) for key in own}
    described = {
        parameter: " ".join(text.replace("`", "").split())
        for names, text in reversed(_PARAMETER.findall(inspect.getdoc(function) or ""))
        for parameter in names.split(", ")
    }

    def command(**typed: Any) -> Answered:
        del typed["json"]  # `run` acts on it, since it also shapes an error.
        markdown = typed.pop("markdown", False)
        # What is left out is not passed, so that the function's own default applies.
        given = {key: value for key, value in typed.items() if value is not None and value is not False}
        read = {key: _read(own[key], spellings[key], value) for key, value in given.items()}
        return Answered(function(**read), markdown)

    outputs = {"markdown": "Print Markdown."} if name in _IN_MARKDOWN else {}
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [_typed(parameter, spellings[key], described.get(key, "")) for key, parameter in own.items()]
        + [
            _switch(key, f"--{key}", text)
            for key, text in (outputs | {"json": "Print one JSON object."}).items()
        ]
    )
    return command


def _read(parameter: inspect.Parameter, spelling: _Spelling, value: object) -> object:
    if value is True:
        return not parameter.default
    return spelling.read(value) if spelling.read else value


def _typed(parameter: inspect.Parameter, spelling: _Spelling, described: str) -> inspect.Parameter:
    """The parameter as Typer wants it."""
    name, default = parameter.name, parameter.default
    flag = spelling.flag or f"--{'no-' * (default is True)}{name.replace('_', '-')}"
    text = (spelling.help or described) + " Repeatable." * (spelling.typed == _MANY)
    if isinstance(default, bool):
        return _switch(name, flag, text)
    if default and default is not parameter.empty:
        text += f"  [default: {','.join(map(str, default)) if isinstance(default, tuple) else default}]"
    kinds = get_args(parameter.annotation) or (parameter.annotation,)
    plain, metavar = (float, "X") if float in kinds else (int, "N") if int in kinds else (str, "TEXT")
    if parameter.kind is parameter.KEYWORD_ONLY:
        marker = Option(flag, metavar=spelling.metavar or metavar, help=text, **_RANGES.get(name, {}))
    else:
        marker = Argument(metavar=_ARGUMENT_METAVARS.get(name), help=text)
    return parameter.replace(
        kind=parameter.KEYWORD_ONLY,
        annotation=Annotated[spelling.typed or plain | None, marker],
        default=default if default is parameter.empty else None,
    )


def _switch(name: str, flag: str, text: str) -> inspect.Parameter:
    annotation = Annotated[bool, Option(flag, help=text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=False)
