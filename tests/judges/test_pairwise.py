import csv
from contextlib import nullcontext
from datetime import UTC, datetime

from loopback import choice, shown

from evalkit._judges import prefer
from evalkit._judges.model import Reply
from evalkit._values.item_view import ItemView


def pair(a, b):
    return ItemView(input="A task.", output=a), ItemView(input="A task.", output=b)


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_only_a_winner_in_both_orders_wins(server, provider, cache):
    first_shown = {
        "good": choice("first"),
        "bad": choice("second"),
        "also good": choice("first"),
        "even": choice("tie"),
        "also even": choice("tie"),
        "garbled": "{}",
    }
    server.script = lambda prompt: first_shown[shown(prompt, "first-output")]
    pairs = [
        pair("good", "bad"),
        pair("bad", "good"),
        pair("good", "also good"),
        pair("even", "also even"),
        pair("good", "even"),
        pair("good", "garbled"),
        pair("good", None),
        pair("same", "same"),
    ]
    result = prefer(server.settings(provider), pairs, cache=cache)
    assert result.winners == ("a", "b", "tie", "tie", "tie", "error", "error", "tie")
    assert (result.wins_a, result.wins_b, result.ties, result.errors) == (1, 1, 4, 2)
    assert (result.position_consistency.k, result.position_consistency.n) == (3, 7)
    again = prefer(server.settings(provider), pairs, cache=cache)
    assert (again.winners, again.usage.calls) == (result.winners, 1)


def test_consistency_is_undefined_when_every_pair_is_identical(server, cache):
    result = prefer(server.settings(), [pair("same", "same")], cache=cache)
    assert (result.ties, result.position_consistency.value, server.calls) == (1, None, 0)


def test_replaying_llmbar_gives_its_published_counts(shared, server, cache, monkeypatch):
    monkeypatch.setattr("evalkit._judges.cache.Cache.write", lambda *_: None)  # Thousands of commits.
    folder = shared / "llmbar"
    labels = {(r["judge"], r["case_id"], r["order"]): r["label"] for r in rows(folder / "verdicts.csv")}
    all_cases, published = rows(folder / "pairs.csv"), rows(folder / "published.csv")
    assert len(published) == 40
    for row in published:

        def replay(prompt, judge=row["judge"]):
            case_id, first = shown(prompt.user, "first-output").split()
            label = labels[judge, case_id, "ab" if first == "a" else "ba"]
            return Reply(text=label and choice("first" if label == first else "second"))

        monkeypatch.setattr("evalkit._judges.replies.connect", lambda _, model=replay: nullcontext(model))
        cases = [case for case in all_cases if case["family"] == row["family"]]
        pairs = [pair(f"{case['case_id']} a", f"{case['case_id']} b") for case in cases]
        result = prefer(server.settings(model=row["judge"], concurrency=2), pairs, cache=cache)
        consistent = int(row["same_in_both_orders"]) - int(row["both_unparsed"])
        assert (result.position_consistency.k, result.position_consistency.n) == (consistent, int(row["n"]))
        right = sum(winner == case["preferred"] for winner, case in zip(result.winners, cases, strict=True))
        assert right == int(row["correct_both"])


def test_a_preference_from_before_a_drift_is_asked_again(server, cache):
    server.script = lambda prompt: choice("first")
    asked = [
        prefer(server.settings(), [pair("one", "two")], cache=cache, since=since()).usage.calls
        for since in (lambda: None, lambda: None, lambda: datetime.now(UTC))
    ]
    assert asked == [2, 0, 2]
