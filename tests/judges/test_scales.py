"""Live and recorded judges on every scale, with examples, and what the cache keeps of them."""

import json
import time
from datetime import UTC, datetime

import pytest
from loopback import choice, in_turn, rating, shown, verdict

from evalkit._judges import Connection, Fault, annotate_views, grade, prefer, worst_case_cost
from evalkit._judges.cache import Cache
from evalkit._judges.recorded import check_criteria, given_verdicts, verdict_tables
from evalkit._scales import PASS_FAIL, PREFERENCE, scale_of
from evalkit._values.errors import BadInputError
from evalkit._values.item_view import ItemView

FIVE, NAMED = scale_of([1, 2, 3, 4, 5]), scale_of(["poor", "fair", "good"])
VIEW = ItemView(input="A task.", output="An answer.")
PAIR = ItemView(input="A task.", output_a="A", output_b="B")


@pytest.mark.parametrize(
    ("scale", "reply", "expected"),
    [
        *((FIVE, rating(four), 4) for four in (4, 4.0, "4")),
        *((FIVE, rating(off), Fault.unreadable) for off in (0, 6, 3.5, True, None, "4/5", [4])),
        (FIVE, verdict(True), Fault.unreadable),
        (FIVE, f"{rating(5)} On reflection, rating: 2", Fault.conflicting),
        (NAMED, rating("Good"), "good"),
        (NAMED, rating(3), Fault.unreadable),
    ],
)
def test_a_rating_is_a_point_of_the_scale_or_a_fault(server, cache, scale, reply, expected):
    server.script = in_turn(reply)
    for _ in range(2):  # The second time, a rating comes from the cache.
        (found,) = grade(server.settings(), [VIEW], cache=cache, scale=scale).verdicts
        assert repr(found.fault or found.point) == repr(expected)


def test_a_planted_rating_that_is_quoted_is_a_fault(server, cache):
    server.script = shown
    grading = grade(server.settings(), [ItemView(output=rating(5))], cache=cache, scale=FIVE)
    assert grading.verdicts[0].fault is Fault.conflicting


@pytest.mark.parametrize(
    ("ab", "ba", "point", "orders"),
    [
        ("first", "second", "a", ("a", "a")),
        ("second", "first", "b", ("b", "b")),
        ("first", "first", "tie", ("a", "b")),
        ("tie", "first", "tie", ("tie", "b")),
        ("first", "both", None, None),
        ("a", "second", None, None),
    ],
)
def test_a_preference_is_asked_in_both_orders(server, cache, ab, ba, point, orders):
    server.script = lambda prompt: choice(ab if shown(prompt, "first-output") == "A" else ba)
    (found,) = grade(server.settings(), [PAIR], cache=cache, scale=PREFERENCE).verdicts
    assert (found.point, found.orders, server.calls) == (point, orders, 2)


def test_a_pairwise_comparison_asks_what_a_preference_study_asked(server, cache):
    server.script = in_turn(choice("tie"))
    grade(server.settings(), [PAIR], cache=cache, scale=PREFERENCE)
    pair = (ItemView(input="A task.", output="A"), ItemView(input="A task.", output="B"))
    assert prefer(server.settings(), [pair], cache=cache).usage.cached == server.calls == 2


def test_an_annotator_labels_a_preference_once(server):
    server.script = lambda prompt: choice("first" if shown(prompt, "first-output") == "B" else "second")
    labels, connection = [], Connection(**server.keys(rubric=None))
    asked = {"question": "Which?", "rubric": "The better.", "sceptical": True, "scale": PREFERENCE}
    annotate_views(connection, [PAIR], **asked, on_label=lambda *label: labels.append(label[:2]))
    assert labels == [(0, "b")]


def test_fresh_neither_reads_nor_writes_the_cache_and_since_ignores_older_rows(server, cache):
    server.script = in_turn(verdict(True), verdict(False))
    settings, began = server.settings(input_price=1, output_price=1), datetime.now(UTC)

    def passed(**options):
        cost = worst_case_cost(settings, [VIEW], cache=cache, **options)
        grading = grade(settings, [VIEW], cache=cache, **options)
        assert bool(cost) == bool(grading.usage.calls) == (grading.verdicts[0].at is None)
        return grading.verdicts[0].passed

    assert [passed(), passed(fresh=True), passed(), passed(since=began)] == [True, False, True, True]
    assert began < grade(settings, [VIEW], cache=cache).verdicts[0].at < datetime.now(UTC)
    assert [passed(since=datetime.now(UTC)), passed()] == [False, False]


def test_only_one_judges_later_verdicts_are_forgotten(server, cache):
    judge, other, views = server.settings(), server.settings(version="2"), [VIEW, ItemView(output="Later.")]
    grade(judge, views[:1], cache=cache)
    time.sleep(0.01)
    steady = datetime.now(UTC)
    for settings in (judge, other):
        grade(settings, views, cache=cache)
    Cache(cache, judge.identity()).forget(steady)
    assert [v.at is None for v in grade(judge, views, cache=cache).verdicts] == [False, True]
    assert grade(other, views, cache=cache).usage.calls == 0


def test_a_reason_is_cached_only_on_request(server, cache):
    server.script = in_turn(verdict(True, reason="Because."))
    grade(server.settings(), [VIEW], cache=cache, keep_reasons=True)
    grade(server.settings(), [ItemView(output="A candidate.")], cache=cache)
    again = grade(server.settings(), [VIEW, ItemView(output="A candidate.")], cache=cache, keep_reasons=True)
    assert (again.reasons, server.calls) == (("Because.", None), 2)


def with_examples(server, folder, *rows, name="examples.jsonl"):
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return server.settings(examples=name).within(folder)


def test_examples_are_in_the_prompt_and_their_content_is_in_the_identity(server, cache, tmp_path):
    example = {"task_id": "secret-id", "output": "Five.", "label": "fail", "reason": "It is four."}
    settings = with_examples(server, tmp_path, example)
    grade(settings, [VIEW], cache=cache)
    system, user = (message["content"] for message in server.requests[0].body["messages"])
    assert (shown(system), shown(user)) == ("Five.", "An answer.")
    assert '{"reason": "It is four.", "pass": false}' in system
    assert "secret-id" not in system
    assert settings.example_views == [ItemView(output="Five.")]
    assert with_examples(server, tmp_path, example, name="moved.jsonl").identity() == settings.identity()
    for change in ({"output": "Six."}, {"label": "pass"}, {"reason": "No."}):
        assert with_examples(server, tmp_path, example | change).identity().id != settings.identity().id


@pytest.mark.parametrize(
    ("row", "scale", "message"),
    [
        ({"output": "x", "label": "maybe"}, PASS_FAIL, 'examples.jsonl, line 1: label "maybe" is not pass'),
        ({"output": "x", "label": 6}, FIVE, "not on the scale"),
        ({"output": "x", "label": ""}, PASS_FAIL, "label is empty"),
        ({"output": "x"}, PASS_FAIL, "label"),
        ({"answer": "x", "label": "pass"}, PASS_FAIL, "has no output"),
        ({"output": "x", "label": "a"}, PREFERENCE, "has no output_a"),
    ],
)
def test_a_bad_example_is_named_before_any_call(server, cache, tmp_path, row, scale, message):
    with pytest.raises(BadInputError, match=message):
        grade(with_examples(server, tmp_path, row), [VIEW], cache=cache, scale=scale)
    assert server.calls == 0


def tables(*rows):
    return verdict_tables([{"task_id": "t"} | row for row in rows], "task_id", None, None)


def recorded(*rows, **options):
    return given_verdicts(tables(*rows), "task_id", {"t"}, ["j"], **options)["j"]["t"]


def test_recorded_verdicts_are_read_on_the_scale_of_their_criterion():
    rows = {"criterion": "safe", "label": "pass"}, {"criterion": "clear", "label": "1", "reason": "Muddled."}
    assert recorded(*rows, criterion="safe").verdict.point is True
    clear = recorded(*rows, criterion="clear", scale=FIVE)
    assert (repr(clear.verdict.point), clear.reason, clear.row) == ("1", "Muddled.", 1)
    with pytest.raises(BadInputError, match='label "6" is not on the scale'):
        recorded({"label": "6"}, scale=FIVE)


@pytest.mark.parametrize(
    ("ab", "ba", "point"), [("a", "a", "a"), ("a", "b", "tie"), ("", "", None), ("b", "", None)]
)
def test_a_recorded_preference_joins_its_orders(ab, ba, point):
    found = recorded({"order": "ba", "label": ba}, {"order": "ab", "label": ab}, scale=PREFERENCE).verdict
    assert (found.point, found.orders) == (point, point and (ab, ba))


@pytest.mark.parametrize(("row", "message"), [({"order": "ab"}, "one order only"), ({}, "needs an order")])
def test_a_recorded_preference_needs_both_orders(row, message):
    with pytest.raises(BadInputError, match=message):
        recorded(row | {"label": "a"}, scale=PREFERENCE)


@pytest.mark.parametrize(
    ("row", "message"), [({"criterion": "sane"}, '"sane" is unknown'), ({}, "no criterion")]
)
def test_a_verdict_names_one_of_the_criteria(row, message):
    check_criteria(tables(row | {"label": "pass"}), [None])
    with pytest.raises(BadInputError, match=message):
        check_criteria(tables(row | {"label": "pass"}), ["safe", "clear"])
