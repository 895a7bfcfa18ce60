"""A python judge's cached verdicts hold only while the files that it read are as they were."""

import hashlib
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from evalkit._judges import Fault, JudgeSettings, file_hashes, function, grade
from evalkit._judges.cache import Cache
from evalkit._judges.python_judge import call_of
from evalkit._judges.verdict import Answer, Verdict
from evalkit._scales import PASS_FAIL
from evalkit._values.item_view import ItemView
from evalkit.judges import Judge

HEAD = """import functools, importlib, json, os, sqlite3, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
HERE = Path(__file__).parent
BANNED = HERE / "banned.txt"
"""
CHECK = "\ndef check(item): return item.output not in banned()\n"
READERS = {
    "when called": "banned = BANNED.read_text",
    "on import": "TEXT = BANNED.read_text()\nbanned = lambda: TEXT",
    "once": "banned = functools.cache(BANNED.read_text)",
    "by a relative path": "banned = lambda: open('banned.txt').read()",
    "for update": "banned = lambda: open(BANNED, 'r+').read()",
    "in its own pool": "POOL = ThreadPoolExecutor()\nbanned = lambda: POOL.submit(BANNED.read_text).result()",
    "in a subprocess": "banned = lambda: subprocess.check_output('cat banned.txt', shell=True, text=True)",
}


@pytest.fixture
def ask(tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def ask(source=None, outputs=("ok", "bad"), name="check", keys=None, **options):
        if source:
            (tmp_path / "mine.py").write_text(HEAD + source + CHECK)
        settings = JudgeSettings(provider="python", model="m", function=f"mine:{name}", **keys or {})
        views = [ItemView(output=text) for text in outputs]
        return grade(settings.within(tmp_path), views, **{"cache": cache} | options)

    return ask


def said(grading):
    return [verdict.fault or verdict.passed for verdict in grading.verdicts], grading.usage.calls


@pytest.mark.parametrize("new_process", [False, True])
@pytest.mark.parametrize("reader", READERS)
def test_verdicts_follow_a_file_that_is_emptied_and_put_back(ask, tmp_path, reader, new_process):
    found = []
    for text in ("bad\n", "bad\r\n", "", "bad\n"):
        (tmp_path / "banned.txt").write_bytes(text.encode())
        if new_process:
            function._KNOWN.clear()
        grading = ask(READERS[reader])
        assert grading.files == {"banned.txt": hashlib.sha256(text.replace("\r", "").encode()).hexdigest()}
        assert grading.files == file_hashes(tmp_path, ["banned.txt"])
        found.append(said(grading))
    assert found == [([True, False], 2), ([True, False], 0), ([True, True], 2), ([True, False], 0)]


@pytest.mark.parametrize(
    ("source", "name", "text", "noted"),
    [
        (
            "def banned():\n try: return BANNED.read_text()\n except OSError: return ''",
            "banned.txt",
            "bad",
            "",
        ),
        ("banned = lambda: BANNED.read_text() if BANNED.exists() else ''", "banned.txt", "bad", ""),
        ("NAMES = [p.name for p in HERE.glob('words/*')]\nbanned = lambda: NAMES", "words/bad", "", "words"),
        ("banned = lambda: importlib.import_module('li' + 'st').WORDS", "list.py", "WORDS = 'bad'", None),
    ],
)
def test_a_file_that_appears_is_a_change(ask, tmp_path, source, name, text, noted):
    (tmp_path / "words").mkdir()
    (tmp_path / "list.py").write_text("WORDS = ''")
    before = ask(source)
    assert (said(before), [*before.files]) == (([True, True], 2), [noted or name])
    (tmp_path / name).write_text(text)
    assert said(ask()) == ([True, False], 2)


@pytest.mark.parametrize("address", ["HERE / 'a b.db'", "(HERE / 'a b.db').as_uri() + '?mode=ro', uri=True"])
@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_database_is_a_file(ask, tmp_path, address, journal):
    with closing(sqlite3.connect(tmp_path / "a b.db", isolation_level=None)) as database:
        database.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE words (word)")
        source = (
            f"DB = sqlite3.connect({address})\nbanned = lambda: str([*DB.execute('SELECT * FROM words')])"
        )
        assert [*ask(source).files] == ["a b.db"]
        assert said(ask()) == ([True, True], 0)
        database.execute("INSERT INTO words VALUES ('bad')")
        assert said(ask()) == ([True, False], 2)


def test_what_was_remembered_from_an_earlier_call_or_by_another_judge_counts(ask, tmp_path):
    (tmp_path / "banned.txt").write_text("")
    others = "\ndef other(item): return item.output not in banned()\ndef idle(item): return True"
    ask(READERS["once"] + others, ["first"], cache=None)
    assert [[*ask(name=name).files] for name in ("check", "other", "idle")] == [["banned.txt"]] * 2 + [[]]
    (tmp_path / "banned.txt").write_text("bad")
    assert [said(ask(name=name)) for name in ("check", "other")] == [([True, False], 2)] * 2
    assert said(ask(name="idle", cached_only=True)) == ([True, True], 0)


def test_a_file_that_pandas_has_compiled_code_read_counts(ask, tmp_path):
    pd.DataFrame({"word": ["bad"]}).to_parquet(tmp_path / "b.parquet")
    grading = ask("import pandas\nbanned = lambda: [*pandas.read_parquet('b.parquet').word]")
    assert (said(grading), [*grading.files]) == (([True, False], 2), ["b.parquet"])


def test_calls_on_several_threads_count(ask, tmp_path):
    (tmp_path / "banned.txt").write_text("")
    assert [*ask(READERS["when called"], keys={"concurrency": 2}).files] == ["banned.txt"]


def test_verdicts_of_a_run_in_which_the_file_changed_are_not_served(ask, tmp_path):
    (tmp_path / "banned.txt").write_text("bad")
    emptied = ask(READERS["when called"], explain=lambda *_: (tmp_path / "banned.txt").open("w").close())
    assert said(emptied) == ([True, True], 2)
    (tmp_path / "banned.txt").write_text("bad")
    assert said(ask()) == ([True, False], 2)


def test_its_log_and_its_own_cache_are_no_data_until_someone_else_edits_the_cache(ask, tmp_path):
    source = """
def banned():
    with open(HERE / "calls.log", "a" if os.path.exists("calls.log") else "w") as log: log.write(".")
    seen = json.loads(BANNED.read_text()) if BANNED.exists() else []
    BANNED.write_text(json.dumps([*seen, 1]))
    return seen"""
    assert ask(source).files == ask(outputs=["more"]).files == {}
    function._KNOWN.clear()
    (tmp_path / "calls.log").unlink()
    again = ask()
    assert (said(again), again.files) == (([True, True], 0), {})
    (tmp_path / "banned.txt").write_text('["bad"]')
    assert said(ask()) == ([True, False], 2)


def test_modules_environments_and_keys_are_no_data(ask, tmp_path):
    names = [".git/HEAD", ".env", "env/pyvenv.cfg", "env/share/words", "beside.py", ".evalkit/x"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("")
    source = f"import beside, importlib.metadata\nbanned = lambda: [open(n).read() for n in {names}]"
    grading = ask(source + "\n[*importlib.metadata.distributions(name='x')]; open(os.__file__).close()")
    assert (said(grading), grading.files) == (([True, True], 2), {})


def test_a_judge_in_a_notebook_keeps_its_code_and_sees_new_data(tmp_path):
    (tmp_path / "banned.txt").write_text("")
    (tmp_path / "mine.py").write_text(HEAD + READERS["on import"] + CHECK)
    judge = Judge(provider="python", model="m", function="mine:check", workspace=tmp_path)
    assert judge.grade([{"output": "bad"}])["label"].all()
    (tmp_path / "banned.txt").write_text("bad")
    (tmp_path / "mine.py").write_text("def check(item): return True")
    assert not judge.grade([{"output": "bad"}])["label"].any()


def test_the_last_releases_cached_verdicts_name_no_files_and_are_not_served(ask, tmp_path, cache):
    ask("banned = lambda: 'bad'", cache=None)
    identity = JudgeSettings(provider="python", model="m", function="mine:check").within(tmp_path).identity()
    key = call_of((ItemView(output="bad"),), PASS_FAIL).key
    Cache(cache, identity).write(key, Answer(Verdict(passed=True)))
    assert said(ask(cached_only=True)) == ([Fault.missing] * 2, 0)
