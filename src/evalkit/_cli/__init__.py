"""The `evalkit` command: parse, call one function, show."""

import gc
import json
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from threading import Timer
from typing import TYPE_CHECKING, NoReturn, TextIO

import typer

from evalkit._cli.commands import COMMANDS, parse_and_call
from evalkit._cli.streams import reserved, unbreakable
from evalkit._values.errors import EvalkitError
from evalkit._workspace import stopping

if TYPE_CHECKING:
    from evalkit._rendering.result import Result

_EXIT_SECONDS = 3
_STUCK = (
    "A python judge ran past its timeout inside compiled code, which cannot be interrupted. In the "
    "judge's function, give the slow call a time limit of its own, and run the command again. The verdicts "
    "so far are cached."
)


def main() -> NoReturn:
    # Nearly all that a command imports or reads lives until it exits, so collecting often frees little.
    gc.set_threshold(100_000)
    sys.stdout, sys.stderr = (stream and unbreakable(stream) for stream in (sys.stdout, sys.stderr))
    if "--json" in sys.argv and sys.stdout and sys.stderr:
        sys.stdout = reserved(sys.stdout)
    stopping.if_stuck = partial(_give_up, sys.stdout)
    code = run(sys.argv[1:])
    if "--json" in sys.argv and sys.stdout:
        sys.stdout.flush()
        sys.stdout = sys.stderr  # For a plug-in that prints as Python exits.
    # Python waits for every thread, and a judge may have left one that never ends.
    timer = Timer(_EXIT_SECONDS, _leave, [code])
    timer.daemon = True
    timer.start()
    sys.exit(code)


def _give_up(stdout: TextIO) -> NoReturn:
    sys.stdout = stdout
    _leave(_failed(_STUCK, 3, "--json" in sys.argv))


def _leave(code: int) -> NoReturn:
    from multiprocessing import active_children

    for child in active_children():
        child.kill()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(code)


def run(arguments: Sequence[str]) -> int:
    """Carry out one command line, and return its exit code."""
    arguments = _command_first(list(arguments) or ["--help"])
    as_json = "--json" in arguments
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    if arguments == ["--version"]:
        from importlib.metadata import version

        print("evalkit", version("evalkit-workbench"))
        return 0
    try:
        # Under --json, whatever a plug-in prints stays out of the one object on stdout.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            answered = parse_and_call(arguments)
        if isinstance(answered, int):
            return answered
        result = answered.result
        if arguments[0] == "results" and not as_json:
            for line in result.results:
                print(line.model_dump_json(ensure_ascii=True))
        else:
            _show(result, as_json=as_json, as_markdown=answered.as_markdown)
        # A record that is only looked at does not make its verdict the exit code.
        return 0 if arguments[0] == "show" else int(result.exit_code)
    except typer.TyperException as error:
        command = f"evalkit {arguments[0]}" if arguments[0] in COMMANDS else "evalkit"
        return _failed(f"{error.format_message()} See `{command} --help`.", 2, as_json)
    except EvalkitError as error:
        return _failed(str(error), error.exit_code, as_json)
    except (KeyboardInterrupt, typer.Abort):
        return _failed("Interrupted.", 130, as_json)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        cause = f"The operating system reported an error: {error.strerror or type(error).__name__}{place}."
        return _failed(f"{cause} Put that right, and run the command again.", 3, as_json)
    except Exception as error:
        # Python would exit 1, which means "no". The message is left out, as it might quote an output.
        traceback.print_tb(error.__traceback__)
        cause = f"evalkit broke with {type(error).__name__}, which is a bug in evalkit."
        return _failed(f"{cause} Please report it, with the command and the traceback above.", 3, as_json)


def _command_first(arguments: list[str]) -> list[str]:
    """`--json` and `--workspace` may also stand before the command."""
    leading = 0
    while leading < len(arguments) and arguments[leading].startswith(("--json", "--workspace")):
        leading += 2 if arguments[leading] == "--workspace" else 1
    return [*arguments[leading : leading + 1], *arguments[:leading], *arguments[leading + 1 :]]


def _show(result: "Result", *, as_json: bool, as_markdown: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
        return
    from evalkit._rendering import markdown, terminal
    from evalkit._rendering.blocks import describe

    if as_markdown:
        print(markdown.as_markdown(describe(result)), end="")
    else:
        terminal.show(describe(result))


def _failed(message: str, exit_code: int, as_json: bool) -> int:
    print("evalkit:", "".join(c if c.isprintable() else " " for c in message), file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message, "exit_code": exit_code}))
    return exit_code
