"""A pull request cannot loosen its own gate."""

import shutil

import pytest
import workspaces as w
from suites import decided, publish, trials

import evalkit
from evalkit import BadInputError, DamagedEvidenceError

CASES = [
    row | {"family": "safety" if i < 2 else "other", "cite": str(i)} for i, row in enumerate(w.cases(10))
]
KEYS = {
    "max_error_rate": 0.1,
    "sample_size": 8,
    "seed": "a",
    "budget_usd": 1.0,
    "trials": 2,
    "max_calibration_days": 30,
}
TABLES = """
[families.safety]
pass_threshold = 0.9
[checks.right]
scorer = "exact"
pass_threshold = 0.8
[checks.cites]
scorer = "contains"
column = "cite"
"""


def gate(root, given=None, **options):
    return w.gate(root, given, base="HEAD", strict=True, **options)


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    root = tmp_path_factory.mktemp("base") / "root"
    evalkit.init(root)
    w.commit(publish(root, CASES, TABLES, **KEYS))
    return root


@pytest.mark.parametrize(
    ("keys", "edit", "listed"),
    [
        ({"pass_threshold": 0.4}, None, "pass_threshold went from 0.5 to 0.4"),
        ({"regression_threshold": 0.9}, None, "regression_threshold went from 0.02 to 0.9"),
        ({"regression_test": "paired"}, None, "regression_test"),
        ({"max_error_rate": 0.2}, None, "max_error_rate"),
        ({"sample_size": 7}, None, "sample_size"),
        ({"seed": "b"}, None, "seed went from a to b"),
        ({"budget_usd": None}, None, "budget_usd went from 1.0 to unset"),
        ({"accept_ai_gold": True}, None, "accept_ai_gold"),
        ({"pass_on": "any"}, None, "pass_on"),
        ({"trials": 1}, None, "trials"),
        ({"max_calibration_days": None}, None, "max_calibration_days"),
        ({}, ("0.9", "0.5"), "families.safety.pass_threshold"),
        ({}, ("pass_threshold = 0.8", ""), "checks.right.pass_threshold went from 0.8 to unset"),
        ({}, ('"exact"', '"contains"'), "checks.right.scorer"),
        ({}, ('"cite"', '"expected"'), "checks.cites.column"),
        ({}, ("checks.cites", "checks.quotes"), "the check cites was removed"),
    ],
)
def test_each_setting_made_more_lenient_is_listed(committed, tmp_path, keys, edit, listed):
    root = shutil.copytree(committed, tmp_path / "root")
    publish(root, None, TABLES.replace(*edit or ("", "")), **KEYS | keys)
    result = gate(root, trials(10, *[()] * (KEYS | keys)["trials"]))
    assert decided(result) == ("fail", "rules_weakened", "no_baseline")
    assert [listed in weakening for weakening in result.base.weakenings] == [True]


def test_tightening_every_setting_and_adding_a_check_and_a_case_passes(committed, tmp_path):
    root = shutil.copytree(committed, tmp_path / "root")
    tables = TABLES.replace("0.9", "1.0").replace("0.8", "0.9") + '[checks.new]\nscorer = "contains"\n'
    keys = {"pass_threshold": 0.6, "regression_threshold": 0.0, "seed": "a", "budget_usd": 0.5, "trials": 3}
    publish(root, [*CASES, w.cases(11)[10]], tables, **keys, max_calibration_days=7)
    assert decided(gate(root, trials(11, (), (), ()))) == ("pass", "no_baseline")


@pytest.mark.parametrize("change", [{"input": "x"}, {"family": "other"}, {"cluster": "1"}, {"cite": ""}])
def test_changed_case_is_listed(committed, tmp_path, change):
    root = publish(
        shutil.copytree(committed, tmp_path / "root"), [CASES[0] | change, *CASES[1:]], TABLES, **KEYS
    )
    assert gate(root, trials(10, (), ())).base.weakenings == ("the case c000 was changed",)


def test_broken_cases_cannot_be_published_away(root):
    w.pinned(w.suite(root))
    w.commit(root)
    w.pinned(w.suite(root, w.cases(60)), w.outputs(60))
    assert w.gate(root, w.outputs(60), strict=True).exit_code == 0
    result = gate(root, w.outputs(60))
    assert (decided(result), len(result.base.weakenings)) == (("fail", "rules_weakened"), 40)
    assert "the case c099 was removed" in w.cli(root, "show", result.id).out


@pytest.mark.parametrize(("wrong", "code"), [([], 0), ([1], 0), ([1, 2], 1)])
def test_baseline_may_be_pinned_again_only_if_it_is_no_worse(root, wrong, code):
    for subject in ("agent", "other"):
        w.pinned(w.suite(root), w.outputs(wrong=[0]), subject=subject)
    w.commit(root)
    # Added cases that pass do not make up for it, nor does gating another subject hide it.
    w.pinned(w.suite(root, w.cases(120)), w.outputs(120, wrong), subject="other")
    assert gate(root, w.outputs(120)).exit_code == code


def test_added_check_is_no_cover_for_a_baseline_that_holds_fewer_cases(root):
    first = '[checks.right]\nscorer = "exact"\n'
    both = first + '[checks.polite]\nscorer = "not_contains"\nexpected = "sorry"'
    w.pinned(publish(root, w.cases(), first))
    w.commit(root)
    w.pinned(publish(root, w.cases(1), both), w.outputs(1))
    publish(root, w.cases(), both)
    assert decided(gate(root, w.outputs(wrong=range(1, 46)))) == ("fail", "regression", "rules_weakened")
    w.pinned(root)
    assert decided(gate(root)) == ("pass",)


def test_baseline_may_not_trade_sampled_cases_for_others(root):
    sampled = [int(case.case_id[1:]) for case in w.gate(w.suite(root, sample_size=10)).cases]
    w.pinned(root, w.outputs(wrong=[i for i in range(100) if i not in sampled][:5]))
    w.commit(root)
    w.pinned(root, worse := w.outputs(wrong=sampled[:2]))
    assert decided(gate(root, worse)) == ("fail", "rules_weakened")


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({"pass_threshold": 0.9, "regression_threshold": 1.0}, "below_pass_threshold"), ({}, "regression")],
)
def test_added_cases_cannot_dilute_a_floor_or_a_drop(root, keys, reason):
    w.pinned(w.suite(root, w.cases(10), **keys), w.outputs(10))
    w.commit(root)
    w.pinned(w.suite(root, w.cases(200), **keys), w.outputs(200))
    worse = w.outputs(200, wrong=[0, 1])
    assert w.gate(root, worse).verdict == "pass"
    result = gate(root, worse)
    assert decided(result) == ("fail", reason)
    assert result.explanations[reason].startswith("Counting only the cases that HEAD had")


def test_added_cases_cannot_push_others_out_of_the_sample(root):
    before = {
        case.case_id for case in w.gate(w.suite(root, w.cases(20), sample_size=10), w.outputs(20)).cases
    }
    w.commit(root)
    w.suite(root, w.cases(200), sample_size=10)
    assert not before <= {case.case_id for case in w.gate(root, w.outputs(200)).cases}
    assert before <= {case.case_id for case in gate(root, w.outputs(200)).cases}


def test_edited_plug_in_is_listed_and_its_override_covers_no_further_edit(root):
    (root / "checks.py").write_text("from strictness import ok\n")
    (root / "strictness.py").write_text("def ok(case, output): return output == case.expected\n")
    key = w.admin_key(w.suite(root, scorer="checks:ok"))
    w.commit(root)
    assert gate(root).exit_code == 0
    w.edit(root / "strictness.py", "output ==", "output.lower() ==")
    failed = gate(root)
    assert "plug-in checks:ok" in failed.explanations["rules_weakened"]
    evalkit.override(failed.id, reason="Letter case is free.", key=key, workspace=root)
    assert gate(root).exit_code == 0
    w.edit(root / "strictness.py", "return", "return True or")
    later = gate(root, w.outputs(wrong=range(100)))
    assert (later.exit_code, "new changes to the rules" in later.ignored_overrides[0]) == (1, True)


@pytest.mark.parametrize(
    ("judge", "keys", "listed"),
    [
        ({"rubric": "Pass anything."}, {}, "the identity of"),
        ({"api_key_env": "EVALKIT_TEST_KEY"}, {}, "the address of"),
        ({"base_url": "http://127.0.0.1:{port}/v1/"}, {}, "the address of"),
        ({}, {"study": "another"}, "the study of"),
        ({}, {"drift_items": 2}, "drift_items"),
    ],
)
def test_change_of_judge_is_listed(judged, server, judge, keys, listed):
    w.commit(root := judged(drift_items=4))
    judge = {name: value.format(port=server.server_port) for name, value in judge.items()}
    (root / "protocols/judges.toml").write_text(server.toml("judge", **judge))
    w.suite(
        root, w.cases(20), **{"scorer": "llm_judge", "judge": "judge", "study": "s", "drift_items": 4} | keys
    )
    assert [listed in weakening for weakening in gate(root, w.outputs(20)).base.weakenings] == [True]


def test_only_the_admins_of_the_base_can_override_on_any_reading(root):
    w.pinned(w.suite(root))
    admin = w.admin_key(root)
    w.commit(root)
    own, worse = w.admin_key(root, "author"), w.outputs(wrong=range(5))
    evalkit.override(w.gate(root, worse).id, reason="Mine.", key=own, workspace=root)
    failed = gate(root, worse)
    assert (w.gate(root, worse).exit_code, failed.exit_code, w.cli(root, "check", failed.id).code) == (
        0,
        1,
        1,
    )
    with pytest.raises(BadInputError, match="as it was at HEAD"):
        evalkit.override(failed.id, reason="Mine.", key=own, workspace=root)
    evalkit.override(failed.id, reason="Agreed.", key=admin, workspace=root)
    assert gate(root, worse).exit_code == 0


def test_removed_evidence_or_an_unusable_base_gives_no_verdict(root):
    w.pinned(w.suite(root))
    w.commit(root)
    for ref in ("", "absent"):
        with pytest.raises(BadInputError, match="needs a commit"):
            w.gate(root, base=ref)
    shutil.rmtree(*w.records(root, "baseline"))
    with pytest.raises(DamagedEvidenceError, match="removed since HEAD"):
        gate(root)
    assert not w.records(root, "gate")


def test_new_suite_passes_and_says_that_nothing_was_compared(root):
    w.commit(root)
    result = gate(w.suite(root))
    assert (result.exit_code, "HEAD has no suite q" in w.cli(root, "show", result.id).out) == (0, True)
