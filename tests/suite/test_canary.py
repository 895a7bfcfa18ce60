"""A candidate's outputs are never stored, whoever repeats them."""

import json
import os
import subprocess

import workspaces as w
from loopback import Error, shown, verdict

MARKER = "CANARY-5f3a9c"
CRASHING = """
from evalkit import Score

def crash(case, output):
    raise ValueError(output)

def quote(case, output):
    return Score(0.5, False, output)
"""


def echo(prompt):
    if "<first-output" in prompt:
        return json.dumps({"analysis": prompt, "reason": prompt, "winner": "tie"})
    output = shown(prompt)
    if output.startswith("right 2 "):
        return Error(400, f"cannot grade {output}")
    return output if output.startswith("right 3 ") else verdict(False, reason=output, analysis=output)


def test_no_file_holds_an_output_afterwards(judged, server, tmp_path):
    root = judged()
    (root / "crashing.py").write_text(CRASHING)
    rows = w.cases(6)
    rows[0]["scorer"], rows[1]["scorer"] = "crashing:crash", "crashing:quote"
    w.suite(root, rows, scorer="llm_judge", judge="judge", study="s")
    server.script = echo
    context = {"transcript": [{"role": "tool", "content": MARKER}], "workspace": {MARKER: MARKER}}
    given = [row | {"output": f"{row['output']} {MARKER}"} | context for row in w.outputs(6)]
    plain = w.write_rows(root / "plain.jsonl", w.outputs(6))
    for name in ("temporary", "home"):
        (tmp_path / name).mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary"), "HOME": str(tmp_path / "home")}

    def piped(rows, *arguments):
        text = "".join(json.dumps(row) + "\n" for row in rows)
        done = subprocess.run(
            w.command(*arguments), input=text, cwd=root, env=environment, capture_output=True, text=True
        )
        return done.returncode, MARKER in done.stdout + done.stderr

    subject = ("--subject", "agent")
    assert piped(given, "gate", "q", "-", *subject, "--junit", "j.xml", "--summary", "s.md") == (1, False)
    assert any(MARKER in request.prompt for request in server.requests)
    assert piped(given, "compare", "q", plain, "-", "--pairwise", "--json") == (0, False)
    assert piped([{"case_id": MARKER, "output": "c000"}], "run", "q", "-", *subject) == (2, False)
    assert piped(given, "run", "q", "-", *subject, "--explain") == (0, True)
    assert list(root.glob("reports/*gate*/report.ipynb"))
    assert (root / ".evalkit/verdicts.sqlite").is_file()
    assert w.files_holding(MARKER, tmp_path) == []


def test_name_of_a_call_that_nearly_matches_is_explained_and_not_stored(root, capsys):
    w.suite(root, [{"case_id": "a", "input": "x", "expected": "refund"}], scorer="tool_not_called")
    call = {"function": {"name": "CANARY.refund", "arguments": "{}"}}
    outputs = [{"case_id": "a", "output": "x", "transcript": [{"role": "assistant", "tool_calls": [call]}]}]
    assert w.gate(root, outputs, junit=root / "j.xml", summary=root / "s.md", explain=True).exit_code == 1
    assert "CANARY.refund" in capsys.readouterr().err
    assert [path.name for path in root.rglob("*") if path.is_file() and b"CANARY" in path.read_bytes()] == []
