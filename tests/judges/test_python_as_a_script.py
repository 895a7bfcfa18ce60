"""A judge that works in a plain loop in a script works here, and one that hangs is stopped."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import workspaces as w

import evalkit
from evalkit._judges import Fault, JudgeSettings, grade
from evalkit._values.item_view import ItemView
from evalkit.judges import Judge

HEAD = """import asyncio, re, signal, sqlite3, subprocess, threading, time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
"""
SQLITE = "DB = sqlite3.connect(':memory:')\n{} check(item): return DB.execute('SELECT 1').fetchone()[0]"
CLIENT = """import openai
CLIENT, TURN = openai.AsyncOpenAI(base_url="{url}", api_key="none", max_retries=0), asyncio.Semaphore(1)
async def ask(item):
    async with TURN:
        reply = await CLIENT.chat.completions.create(model="m", messages=[dict(role="user", content="?")])
    return "true" in reply.choices[0].message.content
check = lambda item: ask(item)
"""


def in_a_notebook(call):
    async def cell():
        result = call()
        await asyncio.sleep(0)
        return result

    return asyncio.run(cell())


def in_a_server(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


PLACES = pytest.mark.parametrize("place", [lambda call: call(), in_a_notebook, in_a_server])


@pytest.fixture
def said(tmp_path):
    def said(source, n=3, **keys):
        (tmp_path / "mine.py").write_text(HEAD + source)
        settings = JudgeSettings(provider="python", model="m", function="mine:check", **keys).within(tmp_path)
        grading = grade(settings, [ItemView(output=str(i)) for i in range(n)], cache=None)
        return [verdict.fault or verdict.passed for verdict in grading.verdicts]

    return said


@PLACES
@pytest.mark.parametrize(
    "source",
    [
        SQLITE.format("def"),
        SQLITE.format("async def"),
        "def check(item): return asyncio.run(asyncio.sleep(0, True))",
    ],
)
def test_what_the_module_opened_serves_every_call(said, place, source):
    assert place(lambda: said(source) + said(source)) == [True] * 6


@PLACES
@pytest.mark.parametrize("concurrency", [1, 3])
def test_an_async_client_and_a_semaphore_serve_every_call(said, server, place, concurrency):
    source = CLIENT.format(url=server.base_url())
    assert place(lambda: [said(source, concurrency=concurrency) for _ in range(2)]) == [[True] * 3] * 2


@pytest.mark.parametrize(
    "source",
    [
        "def check(item): signal.signal(signal.SIGALRM, signal.getsignal(signal.SIGALRM)); return True",
        "import multiprocessing\ndef sure(): return True\ndef check(item):\n"
        " with ProcessPoolExecutor(1, multiprocessing.get_context('fork')) as pool:\n"
        "  return pool.submit(sure).result()",
    ],
)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_signals_and_process_pools_work(said, source):
    assert said(source, 1) == [True]


@pytest.mark.parametrize(
    "source",
    [
        "ALL = threading.Barrier(3)\ndef check(item): return ALL.wait(20) >= 0",
        "ALL = asyncio.Barrier(3)\nasync def check(item): return await ALL.wait() >= 0",
    ],
)
def test_concurrency_is_that_many_calls_at_once(said, source):
    assert said(source, 6, concurrency=3, timeout=20) == [True] * 6


def test_a_function_of_a_notebook_may_use_that_notebooks_connection(tmp_path):
    scope = {}
    exec(HEAD + SQLITE.format("def"), scope)
    judge = Judge(provider="python", model="m", function=scope["check"], workspace=tmp_path)
    assert in_a_notebook(lambda: judge.grade([{"output": "4"}]))["label"].tolist() == [True]


@pytest.mark.parametrize(
    ("head", "hang"),
    [
        ("def", "time.sleep(99)"),
        ("def", "re.fullmatch('(a+)+b', 'a' * 99)"),
        ("def", "subprocess.run(['sleep', '99'])"),
        ("def", "try: time.sleep(99)\n  except BaseException: return True"),
        ("def", "while True:\n   try: time.sleep(99)\n   except: pass"),
        ("async def", "await asyncio.sleep(99)"),
        ("async def", "time.sleep(99)"),
        ("async def", "while True:\n   try: await asyncio.sleep(99)\n   except asyncio.CancelledError: pass"),
    ],
)
def test_a_hang_is_a_time_out_and_the_rest_are_graded(said, head, hang):
    source = f"DB = sqlite3.connect('')\n{head} check(item):\n if item.output == '0':\n  {hang}\n"
    assert said(source + " return bool(DB.execute(''))", 2, timeout=0.2) == [Fault.timed_out, True]


@pytest.mark.parametrize(("head", "concurrency"), [("def", 1), ("def", 2), ("async def", 1)])
def test_a_hang_is_left_behind_where_no_signal_can_reach(said, head, concurrency):
    source = f"{head} check(item): return item.output == '1' or time.sleep(9)"
    assert in_a_server(lambda: said(source, 2, timeout=0.2, concurrency=concurrency)) == [
        Fault.timed_out,
        True,
    ]


def command(root, source):
    (root / "mine.py").write_text(HEAD + source)
    keys = '[judge]\nprovider = "python"\nmodel = "m"\nfunction = "mine:check"\ntimeout = 0.3'
    (root / "protocols/judges.toml").write_text(keys)
    w.write_suite(root, scorer="llm_judge", judge="judge")
    evalkit.publish("q", [{"case_id": "1", "input": "?"}], workspace=root)
    w.write_rows(root / "o.jsonl", [{"case_id": "1", "output": "4"}])
    line = w.command("run", "q", "o.jsonl", "--subject", "agent", "--json")
    done = subprocess.run(line, cwd=root, capture_output=True, text=True, timeout=60)
    return json.loads(done.stdout), done.stderr


def test_a_command_prints_only_its_json_and_exits_whatever_the_judge_left_running(root):
    source = """import atexit; atexit.register(print, "at exit")
def check(item):
    subprocess.run(["echo", "from a child"])
    with ThreadPoolExecutor() as pool: return pool.submit(time.sleep, 99).result()"""
    result, errors = command(root, source)
    assert (result["counts"]["error"], "from a child" in errors) == (1, True)


def test_a_command_ends_when_the_judge_is_stuck_in_compiled_code(root):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    result, _ = command(root, f"def check(item): sqlite3.connect('').execute('{endless}')")
    assert (result["exit_code"], "cannot be interrupted" in result["error"]) == (3, True)
