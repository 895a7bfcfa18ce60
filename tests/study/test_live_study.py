import pytest
import workspaces as w
from loopback import Error, Loopback, Say, shown, verdict

import evalkit


def right(prompt):
    return verdict(int(shown(prompt).split()[1]) % 2 == 0, reason="Parity.")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_live_judge_is_asked_once_and_sees_neither_id_nor_question(tmp_path, provider):
    with Loopback(right) as server:
        toml = server.toml("judge", provider, input_price=1.0, output_price=10.0)
        result = w.calibrate(w.study(tmp_path, rows=w.items(family="FAMILY"), judges_toml=toml), [])
        usage = result.judges["judge"].usage
        assert (result.outcome, usage.calls) == ("graduated", 40)
        assert usage.cost_usd == pytest.approx(40 * (100 * 1 + 20 * 10) / 1e6)
        assert not any(
            words in r.prompt for r in server.requests for words in ("t00", "FAMILY", "Is it right?")
        )
        (tmp_path / ".evalkit/verdicts.sqlite").unlink()
        assert w.calibrate(tmp_path, []).outcome == "graduated"
        assert server.calls == 40


def test_failed_call_voids_the_judge_and_only_it_is_tried_again(tmp_path):
    def flaky(prompt):
        return Say(verdict(True), stop="cut_off") if shown(prompt) == "answer 3" else right(prompt)

    with Loopback(flaky) as server:
        result = w.calibrate(w.study(tmp_path, judges_toml=server.toml("judge")), [])
        assert (result.outcome, result.reasons) == ("void", ("grading_failed",))
        (tmp_path / ".evalkit/verdicts.sqlite").unlink()
        server.script = right
        assert w.calibrate(tmp_path, []).outcome == "graduated"
        assert server.calls == 41


def test_void_study_spends_no_call(tmp_path):
    with Loopback(right) as server:
        assert (
            w.calibrate(w.study(tmp_path, labelled=False, judges_toml=server.toml("judge")), []).outcome
            == "void"
        )
        assert server.calls == 0


def test_missing_key_and_rejected_key_are_told_apart_and_record_nothing(tmp_path, monkeypatch):
    with Loopback(lambda prompt: Error(401)) as server:
        w.study(tmp_path, judges_toml=server.toml("judge", api_key_env="EVALKIT_TEST_KEY"))
        missing = w.cli(tmp_path, "calibrate", "s")
        monkeypatch.setenv("EVALKIT_TEST_KEY", "wrong")
        rejected = w.cli(tmp_path, "calibrate", "s")
    assert (missing.code, rejected.code) == (2, 3)
    assert "no credential: set EVALKIT_TEST_KEY" in missing.err
    assert "no credential" not in rejected.err
    assert w.records(tmp_path, "calibration") == []


def test_model_annotator_resumes_keeps_rationales_and_can_be_sceptical(tmp_path):
    with Loopback(lambda prompt: "{}" if shown(prompt) == "answer 3" else right(prompt)) as server:
        address = f'base_url = "{server.base_url()}", api_key_env = ""'
        model = f'kind = "model", provider = "openai", model = "m", {address}'
        w.study(
            tmp_path, labelled=False, annotators=f'a = {{ {model} }}\nb = {{ {model}, stance = "sceptical" }}'
        )
        first = evalkit.annotate("s", annotator="a", workspace=tmp_path)
        assert (first.labelled, list(first.failed), first.exit_code) == (39, ["t003"], 3)
        server.script = right
        assert w.cli(tmp_path, "annotate", "s", "--annotator", "a").code == 0
        assert server.calls == 41
        evalkit.annotate("s", annotator="b", workspace=tmp_path)
        assert ["Be sceptical" in request.prompt for request in server.requests] == [False] * 41 + [True] * 40
    assert (tmp_path / "labels/s/a.jsonl").read_text().count("Parity.") == 40
    result = w.calibrate(tmp_path)
    assert (result.outcome, result.gold.kind) == ("graduated", "ai")


def test_missing_labels_void_a_study_whether_or_not_its_judge_has_a_key(root):
    with Loopback(right) as server:
        w.study(root, labelled=False, judges_toml=server.toml("judge", api_key_env="EVALKIT_TEST_KEY"))
        assert w.calibrate(root, []).reasons == ("labels_incomplete",)
