import random
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, nullcontext

import pytest
from loopback import Say, in_turn, shown, verdict

from evalkit._judges import Fault, Usage, grade
from evalkit._judges.model import Reply
from evalkit._values.item_view import ItemView

VIEWS = [ItemView(output=str(n)) for n in range(40)]
EVEN = [n % 2 == 0 for n in range(40)]
RUN = """
import signal, sys
from pathlib import Path
from evalkit._values.item_view import ItemView
from evalkit._judges import JudgeSettings, grade

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
views = [ItemView(output=str(n)) for n in range(int(sys.argv[3]), int(sys.argv[4]))]
grade(JudgeSettings.model_validate_json(sys.argv[1]), views, cache=Path(sys.argv[2]))
"""


def even_passes(prompt):
    return verdict(int(shown(prompt)) % 2 == 0)


@pytest.fixture
def in_process(monkeypatch):
    """A model that needs no HTTP."""
    model = nullcontext(lambda prompt: Reply(text=even_passes(prompt.user)))
    monkeypatch.setattr("evalkit._judges.replies.connect", lambda _: model)


def start(settings, cache, first, last):
    arguments = [settings.model_dump_json(), str(cache), str(first), str(last)]
    return subprocess.Popen([sys.executable, "-c", RUN, *arguments], stderr=subprocess.PIPE, text=True)


def test_a_hit_gives_the_same_verdict_with_no_call(server, provider, cache):
    server.script = in_turn(Say(verdict(True, 0.73), model="judge-1-0613"), verdict(False))
    first, second = (grade(server.settings(provider), VIEWS[:1], cache=cache) for _ in range(2))
    assert second.verdicts == first.verdicts
    assert (second.verdicts[0].score, second.verdicts[0].served_model) == (0.73, "judge-1-0613")
    assert (second.usage, server.calls) == (Usage(cached=1), 1)


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"model": "judge-2"}, 2),
        ({"rubric": "Be kind."}, 2),
        ({"version": "2"}, 2),
        ({"temperature": 0}, 2),
        ({"concurrency": 1, "input_price": 1, "output_price": 1}, 1),
    ],
)
def test_only_another_identity_misses(server, provider, cache, change, calls):
    grade(server.settings(provider), VIEWS[:1], cache=cache)
    grade(server.settings(provider, **change), VIEWS[:1], cache=cache)
    assert server.calls == calls


def test_the_same_text_in_another_field_misses(server, cache):
    for view in (ItemView(input="x", output="y"), ItemView(reference="x", output="y")):
        grade(server.settings(), [view], cache=cache)
    assert server.calls == 2


def test_no_file_holds_the_output_or_the_judges_words(server, provider, cache, tmp_path):
    server.script = in_turn(verdict(True, reason="CANARY seen", analysis="It says CANARY."))
    grade(server.settings(provider), [ItemView(output="CANARY")], cache=cache)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [cache]
    assert b"CANARY" not in cache.read_bytes()


def test_an_edited_row_is_not_believed(server, cache, in_process):
    grade(server.settings(), VIEWS, cache=cache)
    with closing(sqlite3.connect(cache)) as database, database:
        database.execute("UPDATE answers SET answer = replace(answer, 'false', 'true')")
    grading = grade(server.settings(), VIEWS, cache=cache)
    assert ([v.passed for v in grading.verdicts], grading.usage.calls) == (EVEN, 20)


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_file_gives_right_verdicts_and_is_replaced(server, cache, in_process, seed):
    settings, dice = server.settings(), random.Random(seed)
    grade(settings, VIEWS, cache=cache)
    content = bytearray(cache.read_bytes())
    for _ in range(40):
        content[dice.randrange(len(content) if seed % 2 else 4096)] = dice.randrange(256)
    cache.write_bytes(content[: dice.randrange(len(content))] if seed % 3 == 0 else content)
    for _ in range(3):
        grading = grade(settings, VIEWS, cache=cache)
        assert [v.passed for v in grading.verdicts] == EVEN
    assert grading.usage.calls == 0


def test_the_cache_may_be_deleted_during_a_run(server, cache, in_process):
    def delete(index, reason):
        cache.unlink()
        cache.parent.rmdir()

    grading = grade(server.settings(), VIEWS, cache=cache, explain=delete)
    assert [v.passed for v in grading.verdicts] == EVEN


def test_a_cache_that_cannot_be_written_is_declared(server, cache):
    cache.parent.write_text("a file where the folder should be")
    with pytest.warns(UserWarning, match="not being cached"):
        assert grade(server.settings(), VIEWS[:1], cache=cache).verdicts[0].passed


def test_parallel_processes_lose_no_verdict(server, cache):
    together = threading.Barrier(2)

    def script(prompt):
        if shown(prompt) in ("0", "15"):
            together.wait(30)
        return even_passes(prompt)

    server.script = script
    first = start(server.settings(concurrency=1), cache, 0, 10)
    second = start(server.settings(concurrency=1), cache, 15, 40)
    assert [run.communicate()[1] for run in (first, second)] == ["", ""]
    grading = grade(server.settings(), VIEWS, cache=cache)
    assert ([v.passed for v in grading.verdicts], grading.usage.calls) == (EVEN, 5)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_waits_for_no_call_and_the_next_run_pays_only_for_the_rest(server, cache):
    stuck = threading.Event()

    def script(prompt):
        if shown(prompt) == "10":
            stuck.set()
            return Say(even_passes(prompt), delay=600)
        return even_passes(prompt)

    server.script = script
    run = start(server.settings(concurrency=1), cache, 0, 40)
    assert stuck.wait(60)
    run.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in run.communicate(timeout=30)[1]
    server.script = even_passes
    grading = grade(server.settings(), VIEWS, cache=cache)
    assert ([v.passed for v in grading.verdicts], grading.usage.calls) == (EVEN, 30)


def test_cached_only_makes_no_call_and_needs_no_key(server, cache):
    grade(server.settings(), VIEWS[:1], cache=cache)
    grading = grade(server.settings(api_key_env="UNSET_KEY"), VIEWS[:9], cache=cache, cached_only=True)
    assert [v.fault or v.passed for v in grading.verdicts] == [True] + [Fault.missing] * 8
    assert (server.calls, grading.usage.calls, grading.usage.cached) == (1, 0, 1)
