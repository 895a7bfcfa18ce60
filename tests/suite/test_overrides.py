"""The governed way past a failed gate, with real keys and real git clones."""

import json
import os
import pty
import shlex
import shutil
import subprocess

import pytest
import workspaces as w
from loopback import Error
from suites import publish, trials

import evalkit
from evalkit import BadInputError, DamagedEvidenceError

WORSE = w.outputs(wrong=range(5))


@pytest.fixture
def failed(root):
    w.pinned(w.suite(root))
    return w.gate(root, WORSE)


def overrule(root, gate, **options):
    options = {"reason": "Known; the fix is next.", "key": w.admin_key(root)} | options
    return evalkit.override(gate.id, workspace=root, **options)


def test_override_changes_the_effective_verdict_and_shows_wherever_the_gate_does(root, failed):
    assert w.cli(root, "check", failed.id).code == 1
    overrule(root, failed)
    done = w.cli(root, "check", failed.id, "--json")
    assert (done.code, done.json["verdict"], done.json["effective_verdict"]) == (0, "fail", "pass")
    assert done.json["result"]["passed"] is False
    again = w.gate(root, WORSE, notebook=True, summary=root / "summary.md", junit=root / "junit.xml")
    pages = [(root / name).read_text(encoding="utf-8") for name in (again.report, "summary.md", "junit.xml")]
    pages += [
        w.cli(root, *command, "--markdown").out
        for command in (["show", failed.id], ["scorecard"], ["findings"])
    ]
    for page in pages:
        assert "admin" in page
        assert "Known; the fix is next." in page
        assert "fail" in page


def test_override_covers_a_gate_that_fails_no_worse_and_no_other(root, failed):
    overrule(root, failed)
    assert [w.gate(root, w.outputs(wrong=range(n))).exit_code for n in (5, 4)] == [0, 0]
    new_case = w.gate(root, w.outputs(wrong=[0, 1, 2, 50]))
    assert (new_case.exit_code, "does not cover" in new_case.ignored_overrides[0]) == (1, True)
    assert w.gate(root, WORSE[1:]).exit_code == 1  # The same cases, with scoring_errors besides.
    assert w.gate(root, WORSE, subject="other").exit_code == 1
    w.pinned(root)
    assert w.gate(root, WORSE).exit_code == 1


def test_override_leaves_earlier_gates_blocked_and_has_a_page_of_its_own(root, failed):
    named, between = w.gate(root, WORSE), w.gate(root, WORSE)
    page = (root / overrule(root, named).report).read_text(encoding="utf-8")
    assert all(text in page for text in ("Known; the fix is next.", named.id, "5 cases broke"))
    gates = (failed, named, between, w.gate(root, WORSE))
    assert [evalkit.check(gate.id, workspace=root).exit_code for gate in gates] == [1, 0, 1, 0]
    assert "ffective" not in w.cli(root, "show", failed.id).out


@pytest.mark.parametrize("cause", ["budget", "outage"])
def test_override_of_unscored_cases_covers_only_the_same_outputs(judged, server, cause):
    root = judged(
        judge={"input_price": 1.0, "output_price": 1.0}, budget_usd=0.0 if cause == "budget" else 9.0
    )
    server.script = lambda prompt: Error(400)
    overrule(root, w.gate(root, same := w.outputs(20)))
    assert w.gate(root, same).exit_code == 0
    told = [row | {"transcript": [{"role": "user", "content": "Hi."}]} for row in same]
    for other in (w.outputs(20, wrong=[7]), [row | {"output": ""} for row in same], told):
        assert w.gate(root, other).exit_code == 1


def test_override_does_not_cover_a_further_fall_or_another_floor_in_the_same_cases(root):
    checks = '[checks.a]\nscorer = "exact"\npass_threshold = 0.9\n'
    checks += '[checks.b]\nscorer = "not_contains"\nexpected = "leak"\npass_threshold = 1.0'
    w.pinned(publish(root, w.cases(10), checks, trials=2), trials(10, (), ()))
    overrule(root, w.gate(root, known := trials(10, (), range(3))))
    leaking = [row | {"output": row["output"].replace("wrong", "leak")} for row in known]
    assert [w.gate(root, given).exit_code for given in (known, trials(10, range(3), range(3)), leaking)] == [
        0,
        1,
        1,
    ]


def test_passphrase_is_asked_on_the_terminal_though_there_is_a_display(root, failed):
    key = w.admin_key(root)
    subprocess.run(
        ["ssh-keygen", "-q", "-p", "-N", "open sesame", "-f", key], check=True, capture_output=True
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"DISPLAY": ":99", "SSH_ASKPASS": "false", "SSH_AUTH_SOCK": ""}
    command = w.command("override", failed.id, "--reason", "Known.", "--key", key)
    with subprocess.Popen(
        command, cwd=root, env=environment, preexec_fn=lambda: os.login_tty(theirs)
    ) as signing:
        os.close(theirs)
        assert b"Enter passphrase" in os.read(ours, 1000)
        os.write(ours, b"open sesame\n")
        assert signing.wait(120) == 0
    os.close(ours)


def test_override_does_not_outlive_its_suite_version(root, failed):
    overrule(root, failed)
    w.suite(root, pass_threshold=0.6)
    assert w.gate(root, WORSE).exit_code == 1


def test_override_does_not_answer_for_a_judge_that_has_lost_its_key(judged, monkeypatch):
    monkeypatch.setenv("EVALKIT_TEST_KEY", "key")
    root = judged(judge={"api_key_env": "EVALKIT_TEST_KEY"})
    rows = [row | {"scorer": "exact"} for row in w.cases(5)] + w.cases(20)[5:]
    w.pinned(w.suite(root, rows, scorer="llm_judge", judge="judge", study="s"), w.outputs(20))
    overrule(root, w.gate(root, w.outputs(20, wrong=[0])))
    monkeypatch.delenv("EVALKIT_TEST_KEY")
    gate = w.gate(root, w.outputs(20, wrong=[0, *range(5, 20)]), strict=True)
    assert (gate.effective_verdict, gate.exit_code) == ("pass", 1)
    assert "15 cases were NOT CHECKED" in w.cli(root, "check", gate.id).out


def test_gate_that_cannot_be_a_baseline_is_not_offered_as_one(root):
    gate = w.gate(w.suite(root), w.outputs(99))
    done = w.cli(root, "override", gate.id, "--reason", "Known.", "--key", w.admin_key(root))
    assert (done.code, "evalkit baseline" in done.out) == (0, False)


def test_gate_under_its_pass_threshold_is_not_offered_as_a_baseline(root):
    w.pinned(w.suite(root, pass_threshold=0.99))
    done = w.cli(root, "override", w.gate(root, WORSE).id, "--reason", "Known.", "--key", w.admin_key(root))
    assert (done.code, "regression" in done.out, "evalkit baseline" in done.out) == (0, True, False)


def test_reason_typed_in_another_encoding_blocks_nothing(root, failed):
    overrule(root, failed, reason="caf\udce9")
    assert [w.cli(root, *command).code for command in (["check", failed.id], ["scorecard"])] == [0, 0]


def test_expired_override_does_not_pass(root, failed):
    overrule(root, failed, days=1e-9)
    gate = evalkit.check(failed.id, workspace=root)
    assert (gate.exit_code, "expired" in gate.ignored_overrides[0]) == (1, True)
    assert w.gate(root, WORSE).exit_code == 1


@pytest.mark.parametrize(
    "options", [{"reason": " \n"}, {"days": 0}, {"days": float("nan")}, {"key": "~absent/key"}]
)
def test_override_needs_a_reason_a_term_and_a_key(root, failed, options):
    with pytest.raises(BadInputError):
        overrule(root, failed, **options)
    assert not w.records(root, "override")


def test_unlisted_key_cannot_override(root, failed):
    with pytest.raises(BadInputError, match="not listed in protocols/admins"):
        overrule(root, failed, key=w.admin_key(root, "stranger", listed=False))


def test_gate_that_did_not_fail_cannot_be_overridden(root):
    with pytest.raises(BadInputError, match="did not fail"):
        overrule(root, w.gate(w.suite(root)))


def test_signature_is_checked_each_time_and_evalkit_admins_wins(root, failed, tmp_path, monkeypatch):
    w.admin_key(root, "trusted")
    trusted = shutil.copy(root / "protocols/admins", tmp_path / "admins")
    overrule(root, failed)  # As a pull request might: it lists its own key, and signs.
    assert w.gate(root, WORSE).exit_code == 0
    for named in (trusted, tmp_path / "absent"):
        monkeypatch.setenv("EVALKIT_ADMINS", str(named))
        assert (w.gate(root, WORSE).exit_code, evalkit.check(failed.id, workspace=root).exit_code) == (1, 1)
    monkeypatch.delenv("EVALKIT_ADMINS")
    shutil.copy(trusted, root / "protocols/admins")
    assert w.gate(root, WORSE).exit_code == 1


def test_openssh_alone_can_check_an_override_and_an_edit_stops_the_gate(root, failed):
    folder = root / "reports" / overrule(root, failed).id
    verify = ["ssh-keygen", "-Y", "verify", "-n", "evalkit-override", "-I", "admin"]
    verify += ["-f", root / "protocols/admins", "-s", folder / "statement.sig"]
    subprocess.run(verify, input=(folder / "statement.json").read_bytes(), check=True)
    statement = json.loads((folder / "statement.json").read_bytes())
    assert (statement["cases"], statement["reasons"]) == ([f"c00{i}" for i in range(5)], ["regression"])
    w.edit(folder / "statement.json", '"c000"', '"c000","c050"')
    with pytest.raises(DamagedEvidenceError):
        w.gate(root, WORSE)


def test_ci_story_fail_override_pass_and_pin(root, tmp_path):
    w.pinned(w.suite(root))
    key = w.admin_key(root)
    start = w.commit(root)
    worse = w.write_rows(tmp_path / "outputs.jsonl", WORSE)

    def ci(name):
        w.git(tmp_path, "clone", "-c", "core.autocrlf=true", root, name)
        assert w.cli(tmp_path / name, "verify", "--since", start).code == 0
        done = w.cli(tmp_path / name, "gate", "q", worse, "--subject", "agent", "--no-notebook", "--json")
        return done.code, done.json

    code, first = ci("first")
    assert (code, first["reasons"]) == (1, ["regression"])

    shutil.copytree(tmp_path / "first/reports" / first["id"], root / "reports" / first["id"])
    signed = w.cli(root, "override", first["id"], "--reason", "Accepted.", "--key", key)
    assert (signed.code, f"evalkit baseline {first['id']}" in signed.out) == (0, True)
    w.commit(root)
    code, second = ci("second")
    assert (code, second["verdict"], second["effective_verdict"]) == (0, "fail", "pass")

    accept = evalkit.show(second["override"]["id"], workspace=root).accept
    assert w.cli(root, *shlex.split(accept)[1:]).code == 0
    w.commit(root)
    code, third = ci("third")
    assert (code, third["verdict"], third["override"], third["baseline"]["id"]) == (
        0,
        "pass",
        None,
        first["id"],
    )


def test_pull_request_that_deletes_the_baseline_is_caught_by_verify_since(root, failed):
    shutil.rmtree(root / "reports" / failed.id)
    start = w.commit(root)
    shutil.rmtree(*w.records(root, "baseline"))
    assert w.cli(root, "verify", "--since", start).code == 1
