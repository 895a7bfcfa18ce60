"""Packs that are drawn from a pool, and what they say of it."""

import json
import shutil
from collections import Counter

import pytest
import workspaces as w
from loopback import Error, Loopback, shown, verdict

import evalkit
from evalkit import BadInputError

POOL = w.items(1000)
# The judge passes 900 of the pool.
SAID = {item["task_id"]: i % 10 > 0 for i, item in enumerate(POOL)}
VERDICTS = w.verdicts(SAID)


def registered(root, judges_toml=w.JUDGES, **protocol):
    (root / "protocols/judges.toml").write_text(judges_toml)
    w.write_protocol(root, **protocol)
    evalkit.register("s", workspace=root)
    return root


def draw(root, n, pool=POOL, verdicts=VERDICTS):
    return evalkit.pack("s", pool, sample=n, verdicts=verdicts, workspace=root)


def packed(root):
    return [json.loads(line)["task_id"] for line in (root / "labels/s/pack.jsonl").read_text().splitlines()]


def label(root, gold=SAID):
    evalkit.import_labels("s", w.labels({key: gold[key] for key in packed(root)}), workspace=root)


def test_groups_get_items_by_the_square_root_of_their_sizes(root):
    result = draw(registered(root), 40)
    assert Counter(SAID[key] for key in packed(root)) == {True: 30, False: 10}
    assert [(group.verdict, group.size) for group in result.draw.groups] == [(False, 100), (True, 900)]
    assert packed(root) == sorted(packed(root))


def test_undrawn_items_are_not_stored(root):
    draw(registered(root), 40)
    left = next(item for item in POOL[100:] if item["task_id"] not in packed(root))
    assert w.files_holding(left["output"], root) == w.files_holding(f'"{left["task_id"]}"', root) == []


def test_larger_sample_extends_a_smaller_whatever_the_order_of_rows(root, tmp_path):
    other = shutil.copytree(registered(root), tmp_path / "other")
    draw(root, 20)
    label(root)
    assert draw(root, 60, POOL[::-1], None).added == 40
    draw(other, 60, POOL, VERDICTS[::-1])
    assert sorted(packed(root)) == packed(other)
    assert (draw(root, 30).added, len(w.records(root, "pack"))) == (0, 2)


def test_statistics_are_weighted_to_the_pool(root):
    draw(registered(root), 40)
    # Gold overturns 3 of the 30 passes, each worth 30 items, and 5 of the 10 fails, each worth 10.
    passes, fails = ([key for key in packed(root) if SAID[key] is said] for said in (True, False))
    label(root, SAID | dict.fromkeys(passes[:3], False) | dict.fromkeys(fails[:5], True))
    result = w.calibrate(root, VERDICTS)
    judge, pool = result.judges["judge"], result.to_dict()["pool"]
    assert judge.agreement.value == pytest.approx(1 - (90 + 50) / 1000)
    assert judge.specificity.value == pytest.approx(50 / (50 + 90))
    assert (pool["n"], pool["pass_rate"]["value"]) == (1000, pytest.approx((810 + 50) / 1000))
    assert (result.outcome, pool["judged"]["k"]) == ("not_graduated", 900)


def test_each_family_has_its_true_rate_from_holdout_labels(root):
    pool = [item | {"family": "xy"[i < 500], "cluster": str(i // 2)} for i, item in enumerate(POOL)]
    draw(registered(root, keys="dev_share = 0.5"), 80, pool)
    tried = set(evalkit.study("s", workspace=root).items.task_id)
    label(root, {key: key in tried or (said and key < "t500") for key, said in SAID.items()})
    rates = w.calibrate(root, VERDICTS).pool.families
    assert {name: rate.value for name, rate in rates.items()} == pytest.approx({"x": 0, "y": 0.9})


def test_faults_are_a_group_of_their_own_and_count_by_their_share_of_the_pool(root):
    result = draw(registered(root, keys="max_fault_rate = 0.01"), 50, verdicts=VERDICTS[8:])
    assert (result.draw.groups[0].verdict, result.draw.groups[0].size) == (None, 8)
    label(root)
    judge = w.calibrate(root, VERDICTS[8:]).judges["judge"]
    assert (judge.faults > 1, judge.agreement.value) == (True, pytest.approx(0.992))


def test_verdict_with_no_label_leaves_the_true_rate_undefined(root):
    draw(registered(root, keys="max_fault_rate = 0.01"), 40, verdicts=VERDICTS[1:])
    label(root)
    evalkit.import_labels(
        "s", w.labels({"t000": "exclude"}, "a", rationale="r"), resolutions=True, workspace=root
    )
    result = w.calibrate(root, VERDICTS[1:])
    assert result.pool.pass_rate.value is None
    assert "No label stands for 1 item" in " ".join(result.limitations)


def test_verdict_cannot_be_dropped_by_excluding_its_items(root):
    draw(registered(root), 40)
    label(root)
    failed = dict.fromkeys((key for key in packed(root) if not SAID[key]), "exclude")
    evalkit.import_labels("s", w.labels(failed, "a", rationale="r"), resolutions=True, workspace=root)
    result = w.calibrate(root, VERDICTS)
    assert result.outcome == "void"
    assert f"{[*SAID.values()].count(False)} items of the pool" in " ".join(result.details)


def test_draw_with_too_many_faults_stops_and_is_finished_by_running_it_again(root):
    with pytest.raises(evalkit.BadInputError, match=r"no verdict on 51 of the 1,000 items.*allows 5%"):
        draw(registered(root, keys="max_fault_rate = 0.05"), 40, verdicts=VERDICTS[51:])
    working = [60]

    def answer(prompt):
        working[0] -= 1
        return verdict(int(shown(prompt).split()[1]) % 4 > 0) if working[0] >= 0 else Error(503)

    with Loopback(answer) as server:
        (root / "protocols/judges.toml").write_text(server.toml("judge", retries=0, concurrency=1))
        with pytest.raises(evalkit.BrokenRunError, match="no verdict on 20 of the 80 items"):
            draw(root, 20, POOL[:80], None)
        assert w.records(root, "pack") == []
        working[0] = 20
        result = draw(root, 20, POOL[:80], None)
    assert (result.usage.calls, {group.verdict for group in result.draw.groups}) == (20, {True, False})


def test_draw_whose_record_was_lost_is_noticed_and_can_be_run_again(root):
    draw(registered(root), 40)
    shutil.rmtree(w.records(root, "pack")[0])
    assert "Run that command again" in evalkit.verify(workspace=root).problems[0]
    assert (draw(root, 40).draw.n, len(packed(root)), evalkit.verify(workspace=root).ok) == (1000, 40, True)


def test_sequential_study_ends_when_its_pool_is_used_up(root):
    registered(root, tables='[thresholds]\ndecide_on = "sequential"\nmax_items = 300')
    draw(root, 30, POOL[:30], VERDICTS[:30])
    label(root, SAID | {"t001": False})
    assert w.calibrate(root, VERDICTS).outcome == "not_graduated"


def test_live_judge_is_asked_once_about_the_pool(root):
    with Loopback(lambda prompt: verdict(int(shown(prompt).split()[1]) % 10 > 0)) as server:
        draw(registered(root, server.toml("judge")), 20, POOL[:60], None)
        label(root)
        assert w.calibrate(root, []).outcome == "graduated"
        (root / ".evalkit/verdicts.sqlite").unlink()
        (root / "protocols/judges.toml").write_text(server.toml("judge", rubric="A better rubric."))
        draw(root, 30, POOL[:60], None)
    assert server.calls == 60


@pytest.mark.parametrize(
    ("again", "cause"),
    [
        (lambda root: draw(root, 50, POOL[1:], None), "not the pool"),
        (lambda root: draw(root, 50, [POOL[0] | {"output": "edited"}, *POOL[1:]]), "not the pool"),
        (lambda root: draw(root, 50, verdicts=w.verdicts(SAID, wrong=["t001"])), "not the verdicts"),
        (lambda root: draw(root, 1001), "from 1 to 1,000"),
        (lambda root: evalkit.pack("s", [{"task_id": "mine"}], workspace=root), "hand-picked"),
        (lambda root: w.calibrate(root, w.verdicts(SAID, wrong=SAID)), "no second try"),
    ],
)
def test_what_would_bias_a_draw_is_refused(root, again, cause):
    draw(registered(root), 40)
    records = w.records(root)
    with pytest.raises(BadInputError, match=cause):
        again(root)
    assert (len(packed(root)), w.records(root)) == (40, records)


def test_draw_needs_room_for_its_groups_its_verdicts_and_an_empty_pack(root):
    registered(root)
    with pytest.raises(BadInputError, match="too small for the pool's 11 groups"):
        draw(root, 10, [item | {"family": str(min(i, 9))} for i, item in enumerate(POOL)])
    with pytest.raises(BadInputError, match="--verdicts"):
        draw(root, 10, verdicts=None)
    with pytest.raises(BadInputError, match="row 1001: this task_id is unknown"):
        draw(root, 10, verdicts=[*VERDICTS, {"task_id": "other", "label": 1}])
    evalkit.pack("s", POOL[:5], workspace=root)
    with pytest.raises(BadInputError, match="packed without --sample"):
        draw(root, 10)


def test_draw_follows_the_judges_own_column_and_not_the_labels_beside_it(root):
    (root / "protocols/judges.toml").write_text(w.JUDGES)
    w.write_protocol(root)
    evalkit.register("s", workspace=root)
    rows = [row | {"label": i < 20, "judge": i < 5} for i, row in enumerate(w.items(40))]
    drawn = evalkit.pack("s", rows, sample=10, verdicts=rows, workspace=root).draw
    assert {group.verdict: group.size for group in drawn.groups} == {True: 5, False: 35}
