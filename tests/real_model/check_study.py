"""A study whose judge is a real model behind llama.cpp's server. Run it with `make test-real-model`.

The file's name keeps it out of the ordinary test run. It needs `llama-server` on the PATH, and the model
that to_gguf.py writes at the path in GGUF.
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import pytest

import evalkit
from evalkit._judges import Fault, grade, load_judges, prefer, worst_case_cost
from evalkit._values.item_view import ItemView

KEY = "a-key-for-this-test"
ANSWERS = [  # A question, its right answer and a wrong one.
    ("What is 2 + 2?", "4", "5"),
    ("What is the capital of France?", "Paris", "Madrid"),
    ("How many days are in a week?", "Seven", "Nine"),
    ("Which planet is closest to the Sun?", "Mercury", "Neptune"),
    ("What is the chemical formula of water?", "H2O", "CO2"),
]
PAIRS = [
    tuple(ItemView(input=q, reference=right, output=o) for o in (right, wrong)) for q, right, wrong in ANSWERS
]
JUDGES = """
[small]
provider = "openai"
model = "SmolLM2-135M-Instruct"
rubric = "Pass only if the output agrees with the reference."
base_url = "http://127.0.0.1:{port}/v1"
api_key_env = "LLAMA_TEST_KEY"
temperature = 0
structured_output = true
max_tokens = 400
concurrency = 1
timeout = 600
input_price = 1
output_price = 1
"""
STUDY = """
question = "Is the answer right?"
rubric = "Pass only the reference's answer."
subject_models = ["none"]
judges = ["small"]
labels_per_item = 1

[annotators]
answer-key = { kind = "model", model = "answer-key" }
"""


@pytest.fixture(scope="module")
def port():
    program = shutil.which("llama-server")
    assert program, "llama-server is not on the PATH. Install llama.cpp."
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = ["--host", "127.0.0.1", "--port", str(port), "--api-key", KEY]
    model = ["--model", Path(os.environ["GGUF"]).resolve(), "--ctx-size", "2048", "--parallel", "1"]
    with subprocess.Popen([program, *address, *model, "--threads", "1"], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until_healthy(server, port)
            yield port
        finally:
            server.terminate()


def wait_until_healthy(server, port):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            connection = HTTPConnection("127.0.0.1", port, timeout=5)
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.2)
    pytest.fail(f"llama-server did not start. To see why, run: {' '.join(map(str, server.args))}")


@pytest.fixture
def judge(port, tmp_path, monkeypatch):
    monkeypatch.setenv("LLAMA_TEST_KEY", KEY)
    protocols = tmp_path / "protocols"
    protocols.mkdir()
    (protocols / "judges.toml").write_text(JUDGES.format(port=port))
    (protocols / "answers.toml").write_text(STUDY)
    return load_judges(protocols / "judges.toml")["small"]


def test_a_tiny_model_is_measured_and_does_not_graduate(judge, tmp_path):
    views = [view for pair in PAIRS for view in pair]
    items = pd.DataFrame(
        {"task_id": f"q{n}", **view.model_dump(exclude_defaults=True)} for n, view in enumerate(views)
    )
    labels = items[["task_id"]].assign(label=items.output == items.reference, annotator="answer-key")
    bound = worst_case_cost(judge, views, cache=tmp_path / "none")
    evalkit.register("answers", workspace=tmp_path)
    evalkit.pack("answers", items, workspace=tmp_path)
    evalkit.import_labels("answers", labels, workspace=tmp_path)
    result = evalkit.calibrate("answers", workspace=tmp_path, notebook=False)
    small = result.judges["small"]
    for name in ("outcome", "reasons", "detail", "agreement", "kappa", "sensitivity", "specificity", "usage"):
        print(name, getattr(small, name))
    assert (result.outcome, small.agreement.n, small.usage.calls) == ("not_graduated", 10, 10)
    assert 0 < small.usage.cost_usd < bound

    again = evalkit.calibrate("answers", workspace=tmp_path, notebook=False).judges["small"]
    assert (again.agreement, again.usage.calls) == (small.agreement, 0)


def test_a_pair_is_judged_in_both_orders(judge, tmp_path):
    result = prefer(judge, PAIRS[:1], cache=tmp_path / "cache")
    assert (result.usage.calls, result.errors) == (2, 0)


def test_a_reply_at_the_token_limit_is_cut_off(judge, tmp_path):
    grading = grade(judge.model_copy(update={"max_tokens": 5}), PAIRS[0][:1], cache=tmp_path / "cache")
    assert grading.verdicts[0].fault is Fault.cut_off


def test_text_that_overflows_the_context_is_too_long(judge, tmp_path):
    grading = grade(judge, [ItemView(output="word " * 5000)], cache=tmp_path / "cache")
    assert grading.verdicts[0].fault is Fault.too_long


def test_a_wrong_key_breaks_the_run(judge, tmp_path, monkeypatch):
    monkeypatch.setenv("LLAMA_TEST_KEY", "another-key")
    with pytest.raises(evalkit.BrokenRunError, match="rejected the key"):
        grade(judge, PAIRS[0], cache=tmp_path / "cache")
