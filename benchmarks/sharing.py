"""Fifty people on one server of links: how soon a key brings the next item, and what a kill loses.

The pack has 10,000 items that need two labels each. A quarter have both already, and a quarter one.

Speed: one person is Chromium, which times each key to the first frame that holds the next item. The
others ask as the page does, and each answers every two seconds on average, far faster than anyone reads.

Kills: all fifty answer as fast as they can, and now and then go back and change an answer. The server is
killed with SIGKILL at a random moment once it has acknowledged some, and started again. Like the page,
each repeats a request until it has a reply. Every rationale names its item, author and answer.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

import evalkit
from benchmarks.labelling import STOPWATCH, TRANSCRIPT
from benchmarks.measuring import HEADER, row
from tests import workspaces
from tests.labelling.browser import Tab, chromium
from tests.labelling.links import Client, free_port
from tests.labelling.sessions import on_disk

PEOPLE, ITEMS, KEYS, KILLS, SECONDS_AN_ANSWER, TARGET_MS = 50, 10_000, 200, 100, 2, 100
NAMES = [f"p{n:02}" for n in range(PEOPLE)]


def study(root: Path) -> Path:
    people = "\n".join(f'{name} = {{ kind = "human" }}' for name in NAMES)
    rows = workspaces.items(ITEMS)
    for one in rows:
        # No two texts are alike, as the server remembers those that it has rendered.
        one["transcript"] = [
            x | {"content": f"{one['task_id']}.{n} {x['content']}"} for n, x in enumerate(TRANSCRIPT)
        ]
        one["output"] = f"## {one['output']}\n\n" + "- A **point**, with some words to read.\n" * 10
    workspaces.study(root, rows=rows, labelled=False, annotators=people)
    ids = [*workspaces.truth(ITEMS)]
    given = [(key, n) for n, key in enumerate(ids[: ITEMS // 2])]
    given += [(key, n + 1) for n, key in enumerate(ids[: ITEMS // 4])]
    labels = [{"task_id": key, "annotator": NAMES[n % PEOPLE], "label": "pass"} for key, n in given]
    evalkit.import_labels("s", labels, workspace=root)
    return root


@contextmanager
def server(root: Path, port: int):
    command = workspaces.command("label", "s", "--share", "--port", port, "--workspace", root)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield dict(process.stdout.readline().strip().split(": ") for _ in NAMES)
        finally:
            process.kill()


@contextmanager
def crowd(work, links: dict[str, str]):
    stop, failures = threading.Event(), []

    def run(name: str) -> None:
        try:
            work(name, Client(links[name]), stop)
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=run, args=[name], daemon=True) for name in links]
    for thread in threads:
        thread.start()
    yield
    stop.set()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]


def milliseconds(root: Path) -> tuple[list[float], list[float]]:
    """Each key in the browser, and each of the others' requests meanwhile."""
    others, everyone_is_in = [], threading.Barrier(PEOPLE)

    def work(name, client, stop):
        chance = random.Random(name)
        client.ask()
        everyone_is_in.wait()
        while not stop.wait(chance.expovariate(1 / SECONDS_AN_ANSWER)):
            start = time.perf_counter()
            assert client.answer()["said"] == "Saved: pass."
            others.append(1000 * (time.perf_counter() - start))

    with server(root, free_port()) as links, chromium() as browser:
        tab = Tab(browser, links.pop(NAMES[0]))
        tab.screen.evaluate(STOPWATCH)
        with crowd(work, links):
            everyone_is_in.wait()
            tab.press("p " * KEYS)
        return tab.page.evaluate("window.times"), others


def through_kills(root: Path) -> tuple[int, int, Counter]:
    """The answers acknowledged, the kills that cut a request short, and what was wrong on disk afterwards."""
    acknowledged, cut_short, port, chance, kill = [], set(), free_port(), random.Random(0), 0

    def until_heard(client, **request):
        request["id"] = uuid.uuid4().hex
        while True:
            try:
                reply = client.ask(**request)
            except (httpx.ConnectError, httpx.HTTPStatusError):
                time.sleep(0.2)
            except httpx.TransportError:
                cut_short.add(kill)
            else:
                assert not reply["error"], reply["error"]
                return

    def work(name, client, stop):
        own = random.Random(name)
        until_heard(client)
        while not stop.wait(own.random() / 5) and client.shown:
            if own.random() < 0.2:
                until_heard(client, move="back")
            key, answer = client.shown, own.choice(["pass", "fail"])
            draft = {"answer": answer, "rationale": f"{key} {name} {answer} {uuid.uuid4().hex}"}
            until_heard(client, move="forward", save=True, draft=draft)
            acknowledged.append(draft["rationale"])

    with server(root, port) as links:
        pass
    with ExitStack() as last, crowd(work, links):
        for kill in range(KILLS):
            with server(root, port):
                enough, deadline = len(acknowledged) + chance.randint(1, 80), time.monotonic() + 120
                while len(acknowledged) < enough:
                    assert time.monotonic() < deadline, "The server answers nobody."
                    time.sleep(chance.random() / 20)
            print(f"{kill + 1} kills", end="\r", file=sys.stderr)
        kills_mid_request = len(cut_short)
        last.enter_context(server(root, port))
    return len(acknowledged), kills_mid_request, faults(root, acknowledged)


def faults(root: Path, acknowledged: list[str]) -> Counter:
    labels = on_disk(root).labels
    lines = [line for line in labels.by_id.values() if line.rationale]
    latest = {tuple(text.split()[:2]): text for text in acknowledged}
    counts = Counter(line.rationale for line in lines)
    return Counter(
        lost=len({*acknowledged} - counts.keys()),
        misplaced=sum(
            x.rationale.split()[:3] != [x.task_id, x.annotator, "pass" if x.label else "fail"] for x in lines
        ),
        doubled=len(lines) - len(counts),
        overruled=sum(
            [x.rationale for x in labels.live(key) if x.annotator == name] != [text]
            for (key, name), text in latest.items()
        ),
        damaged=len(evalkit.verify(workspace=root).problems),
    )


def main() -> None:
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        root = study(Path(folder))
        keys, others = milliseconds(root)
        if len(keys) != KEYS:
            raise SystemExit("Not every key was timed.")
        for what, times in (
            ("Key to next item in Chromium", keys),
            ("Request to reply for the others", others),
        ):
            slow = statistics.quantiles(times, n=20)[-1]
            row(
                f"{what}, {PEOPLE} people on {ITEMS:,} items, 95th percentile of {len(times):,}",
                f"{slow:.0f} ms (median {statistics.median(times):.0f} ms)",
                f"< {TARGET_MS} ms",
                slow < TARGET_MS,
            )
        answers, mid_request, wrong = through_kills(root)
        row(
            f"{answers:,} acknowledged answers through {KILLS} kills, {mid_request} of them during a request",
            ", ".join(f"{n} {what}" for what, n in wrong.items()),
            "none",
            not wrong.total(),
        )


if __name__ == "__main__":
    main()
