"""Timing things side by side, and the table that says so."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from tests.workspaces import command

HEADER = "| Benchmark | Figure | Target | Met |\n|---|---|---|---|"


def row(what: str, figure: str, target: str, met: bool) -> None:
    print(f"| {what} | {figure} | {target} | {'yes' if met else 'no'} |", flush=True)


def ratio_row(what: str, ours: float, theirs: float, most: float) -> None:
    row(
        what,
        f"{ours / theirs:.2f}× ({ours:.2f} s against {theirs:.2f} s)",
        f"≤ {most}×",
        ours / theirs <= most,
    )


def medians(*tasks: Callable[[], object], rounds: int = 5) -> list[float]:
    """Seconds for each task. They take turns, so that a busy moment slows them alike."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(rounds):
        for task, taken in zip(tasks, times, strict=True):
            start = time.perf_counter()
            task()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def evalkit_command(root: Path, *arguments: object) -> None:
    """A whole command, Python's start included. It must exit 0."""
    subprocess.run(command(*arguments), cwd=root, check=True, stdout=subprocess.DEVNULL)
