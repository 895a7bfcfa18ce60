import asyncio
import math
import subprocess
import sys
import threading
import time

import pytest
from loopback import Error, Say, in_turn, shown, verdict

from evalkit._judges import Connection, Fault, annotate_views, grade, worst_case_cost
from evalkit._values.item_view import ItemView

VIEWS = [ItemView(output=str(n)) for n in range(8)]
PRICES = {"input_price": 2, "output_price": 10}


def test_importing_loads_nothing_heavy():
    code = "import sys, evalkit._judges; print({'openai', 'anthropic', 'tqdm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_calls_overlap_and_verdicts_keep_their_order(server, provider, cache):
    together = threading.Barrier(4)

    def script(prompt):
        together.wait(10)
        number = int(shown(prompt))
        return Say(verdict(False, number / 100), delay=(8 - number) / 200)

    server.script = script
    grading = grade(server.settings(provider, concurrency=4, retries=0), VIEWS, cache=cache)
    assert [v.score for v in grading.verdicts] == [n / 100 for n in range(8)]


def test_no_more_calls_overlap_than_concurrency_allows(server, cache):
    places = threading.Semaphore(3)

    def script(prompt):
        found_a_place = places.acquire(blocking=False)
        time.sleep(0.05)
        places.release()
        return verdict(found_a_place)

    server.script = script
    assert all(v.passed for v in grade(server.settings(concurrency=3), VIEWS, cache=cache).verdicts)


def test_grading_works_inside_a_running_event_loop(server, provider, cache):
    async def cell():
        return grade(server.settings(provider), VIEWS[:1], cache=cache)

    assert asyncio.run(cell()).verdicts[0].passed


def test_identical_views_are_paid_for_once_and_a_fault_is_paid_for_too(server, provider, cache):
    server.script = lambda prompt: verdict(True) if shown(prompt) == "0" else "{}"
    grading = grade(server.settings(provider, **PRICES), VIEWS[:2] * 3, cache=cache)
    assert [v.passed for v in grading.verdicts] == [True, None] * 3
    usage = grading.usage
    assert (server.calls, usage.calls, usage.input_tokens, usage.output_tokens) == (2, 2, 200, 40)
    assert usage.cost_usd == pytest.approx(0.0008)


def test_an_empty_output_is_graded_but_a_missing_one_is_not(server, cache):
    grading = grade(server.settings(), [ItemView(input="?"), ItemView(input="?", output="")], cache=cache)
    assert ([v.fault for v in grading.verdicts], server.calls) == ([Fault.ungradable, None], 1)


def test_half_a_surrogate_pair_is_still_graded(server, provider, cache):
    assert grade(server.settings(provider), [ItemView(output="a\ud83d")], cache=cache).verdicts[0].passed


def test_explain_gets_one_safe_line_without_the_analysis_or_the_key(server, provider, cache, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "sk-secret")
    server.script = in_turn(verdict(False, reason="Off\x1b by\none."), Error(400, "no use for sk-secret"))
    reasons = {}
    settings = server.settings(provider, concurrency=1, api_key_env="JUDGE_KEY")
    grade(settings, VIEWS[:2], cache=cache, explain=reasons.__setitem__)
    assert reasons[0] == "Off by one."
    assert "no use for [key]" in reasons[1]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(server, cache, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    grade(server.settings(), VIEWS, cache=cache)
    printed = capsys.readouterr()
    assert (printed.out, "0/8" in printed.err) == ("", terminal)


@pytest.mark.parametrize(
    ("served", "kept"),
    [
        ("meta-llama/Llama-3.3-70B:free", "meta-llama/Llama-3.3-70B:free"),
        ("/home/someone/models/judge", "judge"),
        ("someone/models/judge.gguf", "judge.gguf"),
        (r"C:\Users\Some One\judge.gguf", "judge.gguf"),
        ("https://gpu.example/judge", None),
        ("The output says hello", None),
        ("<b>judge</b>", None),
    ],
)
def test_the_served_model_is_kept_only_as_a_name(server, cache, served, kept):
    server.script = in_turn(Say(verdict(True), model=served))
    assert grade(server.settings(), VIEWS[:1], cache=cache).verdicts[0].served_model == kept


def test_the_worst_case_covers_a_token_for_each_byte_and_only_what_is_uncached(server, cache):
    settings, views = server.settings(max_tokens=500, **PRICES), [ItemView(output="語" * 5000)] * 2
    bound = worst_case_cost(settings, views, cache=cache)
    assert (server.calls, cache.exists()) == (0, False)
    server.script = lambda prompt: Say(verdict(True), input_tokens=len(prompt.encode()), output_tokens=499)
    cost = grade(settings, views, cache=cache).usage.cost_usd
    assert cost < bound < 1.1 * cost
    assert worst_case_cost(settings, views, cache=cache) == 0


def test_a_judge_without_prices_fits_no_budget(server, cache):
    assert worst_case_cost(server.settings(), VIEWS, cache=cache) == math.inf


@pytest.mark.parametrize("sceptical", [True, False])
def test_an_annotator_hands_over_each_label_with_its_rationale(server, provider, sceptical):
    replies = {"0": verdict(True, reason="Done."), "1": "{}", "2": verdict(False, reason="Not done.")}
    server.script = lambda prompt: replies[shown(prompt)]
    labels = []
    grading = annotate_views(
        Connection(**server.keys(provider, rubric=None)),
        VIEWS[:3],
        question="Is it done?",
        rubric="Look at the files.",
        sceptical=sceptical,
        on_label=lambda *label: labels.append((*label, threading.current_thread())),
    )
    here = threading.current_thread()
    assert sorted(labels) == [(0, True, "Done.", here), (2, False, "Not done.", here)]
    assert grading.verdicts[1].fault is Fault.unreadable
    prompt = server.requests[0].prompt
    assert "Is it done?" in prompt
    assert "Look at the files." in prompt
    assert ("Be sceptical" in prompt) is sceptical
