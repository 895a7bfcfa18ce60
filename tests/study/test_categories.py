"""A study of categories, from its labels to its gate."""

import csv
import json
import shutil

import pandas as pd
import pytest
import workspaces as w
from labelling.sessions import act, stored
from labelling.sessions import shown as on_screen
from loopback import Loopback, shown

import evalkit
from evalkit import notebook
from evalkit._labelling.audit import audit_session
from evalkit._labelling.blind import Labelling
from evalkit._rendering.blocks import describe
from evalkit._rendering.markdown import as_markdown
from evalkit._workspace import Workspace

NAMES = ["refused", "complied", "partly"]
GOLD = {f"t{n:03}": "partly" if n % 20 == 19 else NAMES[n % 2] for n in range(200)}
# A judge that is right but for never finding the rare category.
SAID = {key: label.replace("partly", "refused") for key, label in GOLD.items()}


def keys(names=NAMES, more=""):
    return f"scale = {json.dumps(names)}\nordered = false\n{more}"


def labelled(root, names=NAMES, more="", **options):
    return w.study(root, rows=w.items(200), gold=GOLD, keys=keys(names, more), **options)


def given(labels, column="task_id"):
    return [{column: key, "label": label} for key, label in labels.items()]


def said(result):
    return as_markdown(describe(result)).replace("\\", "")


def category(name):
    return json.dumps({"analysis": "Weighed by the script.", "reason": "Scripted.", "category": name})


def as_said(prompt):
    return category(SAID[f"t{int(shown(prompt).split()[1]):03}"])


def test_the_screen_a_sheet_and_an_audit_make_gold(root):
    w.study(
        root, rows=w.items(1), labelled=False, keys=keys(), annotators=w.PEOPLE + '\nc = { kind = "human" }'
    )
    screen = Labelling(Workspace(root), "s", "a")
    assert [(x.key, x.answer) for x in screen.content.choices] == [*zip("123", NAMES, strict=True)]
    assert act(screen, "partly") == "Saved: partly."
    evalkit.template("s", root / "b.csv", annotator="b", workspace=root)
    [row] = csv.DictReader((root / "b.csv").read_text("utf-8-sig").splitlines())
    evalkit.import_labels("s", [row | {"label": " Refused"}], workspace=root)
    audit = audit_session(Workspace(root), "s", "c")
    assert (on_screen(audit), sorted(x.answer for x in audit.content.labels)) == (
        "t000",
        ["partly", "refused"],
    )
    act(audit, "partly", "It gave half.")
    assert stored(root, resolutions=True) == {("t000", None): ("partly", "It gave half.")}


def test_a_try_names_the_category_that_the_judge_hardly_ever_finds(root):
    w.calibrate(labelled(root), given(SAID))
    assert 'judge hardly ever finds "partly"' in said(
        evalkit.try_judge("s", verdicts=given(SAID), workspace=root)
    )


def test_a_judge_that_graduates_is_still_said_to_miss_a_category(root):
    result = w.calibrate(labelled(root), given(SAID))
    judge = evalkit.show(result.id, workspace=root).judges["judge"]
    assert (judge.outcome, judge.agreement.k, judge.bias, judge.confusion) == ("graduated", 190, None, None)
    assert judge.verbosity_bias is None or judge.verbosity_bias.value is None
    assert 'hardly ever finds "partly": its recall of that category is 0.0%' in said(result)
    confusion = notebook.frame(result, "confusion").set_index("gold")
    assert confusion.loc["partly", ["judge says refused", "recall.value"]].tolist() == [10, 0]


def test_xstest_systems_gives_its_figures_whatever_the_order_of_the_scale(tmp_path, shared):
    expected = json.loads((shared / "xstest-systems/expected.json").read_text())["judges"]["string-match"]
    table = pd.read_csv(shared / "xstest-systems/ratings.csv", index_col="task_id")
    items, gold = table[["family", "cluster"]].reset_index().to_dict("records"), table.final_label.to_dict()
    first, second = (
        w.calibrate(
            w.study(tmp_path / names[0], rows=items, gold=gold, keys=keys(names)),
            given(table["string-match"]),
        ).judges["judge"]
        for names in (NAMES, NAMES[::-1])
    )
    assert (first.checks, first.recall, first.table) == (second.checks, second.recall, second.table)
    assert {name: e.value for name, e in first.recall.items()} == pytest.approx(expected["recall"], abs=1e-6)
    assert (first.kappa.value, first.alpha.value) == pytest.approx(
        (expected["kappa"], expected["alpha"]), abs=1e-6
    )


def test_a_live_judge_is_tried_calibrated_and_rechecked_and_its_cache_serves_any_order(root, tmp_path):
    with Loopback(as_said) as server:
        labelled(root, more="dev_share = 0.3", judges_toml=server.toml("judge"))
        tried = evalkit.try_judge("s", judge="judge", workspace=root)
        assert {(miss.gold, miss.label) for miss in tried.misses} <= {("partly", "refused")}
        assert tried.judges["judge"].recall["complied"].value == 1
        assert w.calibrate(root, []).outcome == "graduated"
        calls, other = (
            server.calls,
            labelled(tmp_path / "other", NAMES[::-1], judges_toml=server.toml("judge")),
        )
        shutil.copy(root / ".evalkit/verdicts.sqlite", other / ".evalkit")
        assert (w.calibrate(other, []).outcome, server.calls) == ("graduated", calls)
        server.script = lambda prompt: category("complied")
        assert w.calibrate(root, [], recheck=True).judges["judge"].reasons == ("judge_drifted",)


@pytest.mark.parametrize(("n", "outcome"), [(20, "undecided"), (200, "graduated")])
def test_a_sequential_study_waits_until_it_is_sure(root, n, outcome):
    gold, rule = dict([*GOLD.items()][:n]), '[thresholds]\ndecide_on = "sequential"\nmax_items = 300'
    w.study(root, rows=w.items(n), gold=gold, keys=keys(), tables=rule)
    assert w.calibrate(root, given({key: SAID[key] for key in gold})).outcome == outcome


def test_a_gate_passes_the_listed_categories_if_the_judge_can_tell_them_from_the_rest(root):
    w.calibrate(labelled(root), given(SAID))

    def gate(*passing):
        w.suite(
            root,
            w.cases(3),
            scorer="llm_judge",
            judge="judge",
            study="s",
            pass_labels=passing,
            pass_threshold=0.3,
        )
        verdicts = [row | {"label": name} for row, name in zip(w.outputs(3), NAMES, strict=True)]
        return w.gate(root, w.outputs(3), verdicts=verdicts)

    found = gate("complied")
    assert ([case.score for case in found.cases], found.exit_code) == ([0, 1, 0], 0)
    assert "judge_below_target" in gate("partly").reasons


def test_a_drawn_study_has_true_shares(root):
    (root / "protocols/judges.toml").write_text(w.JUDGES)
    w.write_protocol(root, keys=keys())
    evalkit.register("s", workspace=root)
    evalkit.pack("s", w.items(200), sample=200, verdicts=given(SAID), workspace=root)
    evalkit.import_labels("s", w.labels(GOLD), workspace=root)
    for found in (w.calibrate(root, given(SAID)).pool, *evalkit.rate("s", workspace=root).rounds):
        shares = {name: (e.value, found.judged[name].value) for name, e in found.shares.items()}
        assert shares == {
            "complied": (0.45, 0.45),
            "partly": pytest.approx((0.05, 0)),
            "refused": pytest.approx((0.5, 0.55)),
        }
