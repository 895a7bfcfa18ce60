"""The tour and the explore notebook, on a user's own data."""

import tomllib

import pandas as pd
import pytest
from cells import run_all

import evalkit


def bills(n, slips=()):
    """One in three is wrong. The person mislabels the `slips`."""
    return pd.DataFrame(
        {
            "input": f"Invoice {i}?",
            "reply": f"Pay ${100 + i + (i % 3 == 0) * 900}, please.",
            "reference": 100 + i,
            "me": "pass" if (i % 3 > 0) != (i in slips) else "fail",
        }
        for i in range(n)
    )


@pytest.mark.parametrize(
    ("frame", "advice"),
    [
        (bills(100), "The gate failed"),
        (bills(100, slips=range(50)), "the hold-out is kept"),
        (bills(100).drop(columns="reference"), "the hold-out is kept"),
        (bills(1), "No judge has graduated"),
    ],
)
def test_tour_takes_a_table_beside_it_and_ends_in_advice(root, frame, advice):
    frame.to_csv(root / "notebooks/mine.csv", index=False)
    own = {"table": "mine.csv", "people": ["me"], "columns": {"output": "reply"}}
    ran = run_all(root / "notebooks/tour.ipynb", **own)
    assert advice in ran["printed"]
    assert str(ran["workspace"]) in ran["printed"]
    assert evalkit.status(workspace=ran["workspace"]).studies["tour"].items == len(frame)


NOTES = ["#slow", "#Slow and #rude", "", '#rude, as in \\ """ $x^$', "#slow #हिन्दी", "#हिन्दी", *[""] * 10]


@pytest.fixture
def pilot(tmp_path):
    rows = [
        {"id": f"t{n}", "input": f"Ask\n{n}", "output": 'It said """\x7f\\', "family": f"$_{n % 2}^$"}
        for n in range(20)
    ]
    evalkit.init(root := tmp_path / "evals", table=rows, study="s")
    return root


def note(root, notes):
    for n, text in enumerate(notes):
        row = {"task_id": f"t{n}", "label": not text, "rationale": text}
        evalkit.import_labels("s", [row], annotator="me", workspace=root)


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently does not support")
def test_explore_counts_tags_and_its_criteria_can_be_registered(pilot):
    note(pilot, NOTES)
    ran = run_all(pilot / "notebooks/explore.ipynb")
    shares = ran["shares"].set_index("tag")
    assert shares["share.k"].to_dict() == {"slow": 3, "rude": 2, "हिन्दी": 2}
    # Wilson's interval for 3 of 16.
    assert shares.loc["slow", ["share.low", "share.high"]].tolist() == pytest.approx([0.066, 0.430], abs=0.01)
    assert ran["known"][:6] == [0, 1, 2, 2, 2, 3]
    assert "the last 10 items brought no new tag" in ran["printed"]
    assert 'Note: #rude, as in \\ """ $x^$' in tomllib.loads(ran["criteria"])["criteria"]["rude"]["rubric"]

    with (pilot / "protocols/s.toml").open("a", encoding="utf-8") as protocol:
        protocol.write(ran["criteria"])
    again = run_all(pilot / "notebooks/explore.ipynb", amend="From the pilot.")
    assert len(evalkit.register("s", workspace=pilot).protocol.criteria) == 3
    assert again["shares"].equals(ran["shares"])


@pytest.mark.parametrize(
    ("notes", "advice"),
    [
        ([], "nothing to count yet"),
        (["Bad."], "nothing to count yet"),
        (["#slow"], "brought the new tags #slow"),
    ],
)
def test_explore_advises_before_there_is_much_to_count(pilot, notes, advice):
    note(pilot, notes)
    assert advice in run_all(pilot / "notebooks/explore.ipynb")["printed"]


def test_notes_hold_nothing_of_the_hold_out(tmp_path):
    evalkit.init(
        tmp_path, table=bills(30).assign(rationale="#seen"), people="me", columns={"output": "reply"}
    )
    split = evalkit.status(workspace=tmp_path).studies["study"].split
    assert 0 < len(evalkit.notebook.notes("study", workspace=tmp_path)) == split.dev < 30
