"""The HTTP routes, on a real Jupyter server."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
import workspaces as w
from loopback import Loopback, verdict

import evalkit

TOKEN = "a-token-for-this-test"
BODY = {"suite": "q", "subject": "agent", "outputs": w.outputs()}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    root, home = folder / "workspace", folder / "home"
    evalkit.init(root)
    w.pinned(w.suite(root))
    home.mkdir()
    places = {name: str(home) for name in ("HOME", "TMPDIR", "JUPYTER_RUNTIME_DIR")}
    command = [sys.executable, "-m", "jupyter_server", "--ip=127.0.0.1", "--port=0", "--allow-root"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=root, env=os.environ | places | {"JUPYTER_TOKEN": TOKEN}, stdout=log, stderr=log
        )
    try:
        while "is running at" not in (folder / "log").read_text():
            assert process.poll() is None, (folder / "log").read_text()
            time.sleep(0.05)
        port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
        options = {"base_url": f"http://127.0.0.1:{port}/evalkit", "timeout": 120, "trust_env": False}
        with httpx.Client(**options, headers={"Authorization": f"token {TOKEN}"}) as client:
            yield SimpleNamespace(root=root, folder=folder, client=client, options=options)
    finally:
        process.terminate()
        process.wait()


def test_no_token_gets_403_on_every_route(site):
    before = w.records(site.root)
    record = w.records(site.root, "run")[0].name
    with httpx.Client(**site.options) as stranger:
        replies = [stranger.post(route, json=BODY) for route in ("/runs", "/gate")]
        replies += map(stranger.get, (f"/records/{record}", "/scorecards", f"/runs/{record}/stream"))
    assert [reply.status_code for reply in replies] == [403] * 5
    assert w.records(site.root) == before


def test_json_is_the_commands_own(site):
    gate = site.client.post("/gate", json=BODY | {"outputs": w.outputs(wrong=range(5))}).json()
    assert (gate["verdict"], gate["reasons"]) == ("fail", ["regression"])
    assert gate == site.client.get(f"/records/{gate['id']}").json()
    assert gate == w.cli(site.root, "show", gate["id"], "--json").json
    assert (
        site.client.get("/scorecards?suite=q").json()
        == w.cli(site.root, "scorecard", "--suite", "q", "--json").json
    )


def test_stream_replays_a_frame_per_case_and_then_the_summary(site):
    run = site.client.post("/runs", json=BODY | {"outputs": w.outputs(wrong=[1])}).json()
    reply = site.client.get(f"/runs/{run['id']}/stream")
    frames = [frame.split("\ndata: ") for frame in reply.text.strip().split("\n\n")]
    assert reply.headers["Content-Type"].startswith("text/event-stream")
    assert [event for event, _ in frames] == ["event: case"] * 100 + ["event: summary"]
    assert (json.loads(frames[1][1])["outcome"], json.loads(frames[-1][1])) == ("fail", run)


def test_browser_resumes_a_stream_and_is_told_to_stop_after_the_summary(site):
    route = f"/runs/{site.client.post('/runs', json=BODY).json()['id']}/stream"
    replies = [
        site.client.get(route, headers={"Accept": "text/event-stream", "Last-Event-ID": last})
        for last in ("99", "101")
    ]
    assert [frame.split("\ndata")[0] for frame in replies[0].text.strip().split("\n\n")] == [
        "id: 100\nevent: case",
        "id: 101\nevent: summary",
    ]
    assert (replies[1].status_code, replies[1].text) == (204, "")


def test_trials_and_transcripts_come_inline(site):
    w.write_suite(site.root, "tools", scorer="tool_called", trials=2)
    evalkit.publish("tools", [{"case_id": "a", "expected": "search"}], workspace=site.root)
    calls = [[{"role": "assistant", "tool_calls": [{"name": name}]}] for name in ("search", "guess")]
    given = [{"case_id": "a", "trial": i, "output": "", "transcript": call} for i, call in enumerate(calls)]
    gate = site.client.post("/gate", json=BODY | {"suite": "tools", "outputs": given}).json()
    assert (gate["verdict"], gate["trials"]["flaky"]) == ("fail", ["a"])


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[]",
        {"suite": "q"},
        BODY | {"suite": "../q"},
        BODY | {"subject": ["a"]},
        BODY | {"subject": None},
        BODY | {"outputs": []},
        BODY | {"outputs": "protocols/judges.toml"},
        BODY | {"workspace": "."},
        BODY | {"outputs": [{"case_id": "unknown", "output": "x"}]},
    ],
)
def test_bad_input_gets_400(site, body):
    reply = site.client.post("/gate", content=body if isinstance(body, str) else json.dumps(body))
    assert (reply.status_code, reply.json()["exit_code"]) == (400, 2)


@pytest.mark.parametrize("route", ["/records/abcdef12", "/records/..%2Fprotocols", "/runs/abcdef12/stream"])
def test_unknown_id_gets_404(site, route):
    assert site.client.get(route).status_code == 404


def test_inline_outputs_reach_no_file_and_no_log(site):
    given = [row | {"output": "CANARY-31"} for row in w.outputs()]
    assert site.client.post("/gate", json=BODY | {"outputs": given}).status_code == 200
    assert site.client.post("/runs", json=BODY | {"outputs": given * 2}).status_code == 400
    assert site.client.post("/runs", content='{"outputs": CANARY-31').status_code == 400
    assert w.files_holding("CANARY-31", site.folder) == []


def test_server_answers_while_it_scores(site):
    asked, answered = threading.Event(), threading.Event()

    def wait_for_the_other_request(prompt):
        asked.set()
        return verdict(answered.wait(60))

    with Loopback(wait_for_the_other_request) as judge, ThreadPoolExecutor() as pool:
        (site.root / "protocols/judges.toml").write_text(judge.toml("judge"))
        w.write_suite(site.root, "slow", scorer="llm_judge", judge="judge")
        evalkit.publish("slow", w.cases(1), workspace=site.root)
        scoring = pool.submit(
            site.client.post, "/runs", json=BODY | {"suite": "slow", "outputs": w.outputs(1)}
        )
        assert asked.wait(60)
        assert site.client.get("/scorecards").status_code == 200
        answered.set()
        assert scoring.result().json()["counts"]["pass"] == 1


def test_gate_takes_a_base_and_a_run_does_not(site):
    base = w.commit(site.root)
    assert site.client.post("/gate", json=BODY | {"base": base}).json()["base"]["commit"] == base
    for route, ref in (("/runs", base), ("/gate", ""), ("/gate", "--output=x")):
        assert site.client.post(route, json=BODY | {"base": ref}).status_code == 400
