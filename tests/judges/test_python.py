"""A user's own function as a judge."""

import threading

import pytest

from evalkit._judges import Connection, Fault, grade, load_judges, worst_case_cost
from evalkit._scales import PASS_FAIL, PREFERENCE, scale_of
from evalkit._values.errors import BadInputError
from evalkit._values.item_view import ItemView

FIVE = scale_of([1, 2, 3, 4, 5])
VIEW = ItemView(input="2 + 2?", output="4", reference="4")


@pytest.fixture
def judge(tmp_path):
    def judge(body, keys="", head="def"):
        source = f"import enum, numpy\nfrom evalkit import Score\n{head} check(item):\n    {body}\n"
        (tmp_path / "mine.py").write_text(source)
        path = tmp_path / "protocols" / "judges.toml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'[mine]\nprovider = "python"\nmodel = "rules-1"\nfunction = "mine:check"\n{keys}')
        return load_judges(path)["mine"]

    return judge


@pytest.mark.parametrize(
    ("returned", "scale", "point", "reason"),
    [
        ("item.output == item.reference", PASS_FAIL, True, ""),
        ("True, None", PASS_FAIL, True, ""),
        ("[False, 'From JSON.']", PASS_FAIL, False, "From JSON."),
        ("Score(1, True, None)", PASS_FAIL, True, ""),
        ("enum.Enum('V', {'P': 'pass'}, type=str).P, 'Fine.'", PASS_FAIL, True, "Fine."),
        ("numpy.False_", PASS_FAIL, False, ""),
        ("'fail', 'Too short.'", PASS_FAIL, False, "Too short."),
        ("Score(0.2, False, 'Off.')", PASS_FAIL, False, "Off."),
        ("numpy.int64(4), 'Fine.'", FIVE, 4, "Fine."),
    ],
)
def test_a_function_gives_a_label_or_a_score(judge, cache, returned, scale, point, reason):
    grading = grade(judge(f"return {returned}"), [VIEW], cache=cache, scale=scale, keep_reasons=True)
    assert (repr(grading.verdicts[0].point), grading.reasons) == (repr(point), (reason,))


@pytest.mark.parametrize(
    ("body", "scale", "fault", "message"),
    [
        ("return enum.Enum('V', 'FAIL PASS').FAIL", PASS_FAIL, Fault.unreadable, "V.FAIL"),
        ("return {}['key']", PASS_FAIL, Fault.raised, "raised KeyError: 'key'"),
        ("raise SystemExit(0)", PASS_FAIL, Fault.raised, "raised SystemExit"),
        ("pass", PASS_FAIL, Fault.unreadable, "returned None, but must return pass or fail"),
        ("return 'no way'", PASS_FAIL, Fault.unreadable, "returned 'no way'"),
        ("return 0.7", PASS_FAIL, Fault.unreadable, "returned 0.7"),
        ("return [True]", PASS_FAIL, Fault.unreadable, "returned [True]"),
        ("return Score(7, True)", PASS_FAIL, Fault.unreadable, "from 0 to 1"),
        ("return Score(float('nan'), True)", PASS_FAIL, Fault.unreadable, "from 0 to 1"),
        ("return 6", FIVE, Fault.unreadable, "but must return 1, 2, 3, 4 or 5"),
        ("return True", FIVE, Fault.unreadable, "returned True"),
    ],
)
def test_anything_else_is_a_fault_with_its_cause(judge, cache, body, scale, fault, message):
    grading = grade(judge(body), [VIEW], cache=cache, scale=scale, keep_reasons=True)
    assert grading.verdicts[0].fault is fault
    assert message in grading.messages[0]
    assert not cache.exists()


def test_a_function_that_hangs_on_one_item_is_stopped_and_grades_the_rest(judge, cache):
    before = set(threading.enumerate())
    settings = judge("while item.output == '4': pass\n    return True", "timeout = 0.5")
    grading = grade(settings, [VIEW, ItemView(output="5")], cache=cache, keep_reasons=True)
    assert [v.fault or v.passed for v in grading.verdicts] == [Fault.timed_out, True]
    assert "timeout of 0.5 s" in grading.messages[0]
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


def test_a_function_may_be_async(judge, cache):
    assert grade(judge("return True", head="async def"), [VIEW], cache=cache).verdicts[0].passed


def test_an_edit_makes_a_new_judge_that_the_cache_does_not_answer_for(judge, cache):
    found = [grade(judge(f"return {n}"), [VIEW], cache=cache) for n in (1, 1, 0)]
    assert [(g.verdicts[0].passed, g.usage.calls) for g in found] == [(True, 1), (True, 0), (False, 1)]


def test_code_that_the_identity_does_not_hold_is_never_run(judge, cache):
    settings = judge("return False")
    settings.identity()
    judge("return True")
    with pytest.raises(BadInputError, match="was edited"):
        grade(settings, [VIEW], cache=cache)


@pytest.mark.parametrize(
    ("body", "point"), [("'a' if item.output_a == 'good' else 'b'", "b"), ("'a'", "tie")]
)
def test_a_function_sees_a_pair_in_both_orders(judge, cache, body, point):
    pair = ItemView(output_a="bad", output_b="good")
    assert grade(judge(f"return {body}"), [pair], cache=cache, scale=PREFERENCE).verdicts[0].point == point


def test_a_function_is_live_with_no_key_price_or_threads(judge, cache):
    settings = judge("return True")
    assert (settings.is_live, settings.has_credential(), settings.workers) == (True, True, 1)
    assert worst_case_cost(settings, [VIEW], cache=cache) == 0


@pytest.mark.parametrize(
    ("body", "cause"), [("return (", "SyntaxError"), ("pass\nimport absent", "'absent'")]
)
def test_a_function_that_cannot_be_imported_is_bad_input(judge, cache, body, cause):
    settings = judge(body)  # Other judges of the file can still be used.
    with pytest.raises(BadInputError, match=f'"mine:check" cannot be imported.*{cause}'):
        grade(settings, [VIEW], cache=cache)


def test_keys_that_would_do_nothing_are_refused(judge):
    with pytest.raises(BadInputError, match="no use for temperature"):
        judge("pass", "temperature = 0")
    with pytest.raises(ValueError, match="Only a judge can"):
        Connection(provider="python", model="an annotator")
