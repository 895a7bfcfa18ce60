"""The public plots."""

import pytest
import workspaces as w
from matplotlib import pyplot
from matplotlib.figure import Figure

import evalkit
from evalkit import plots

LONG = "a family of questions with a name that goes on and on, $5 and $10, number {:02}"


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def thirty(tmp_path_factory):
    """Thirty families of four items. The judge gets all of the last wrong, and one pass of the first."""
    root, gold = tmp_path_factory.mktemp("thirty"), w.truth(120)
    w.study(
        root, rows=[row | {"family": LONG.format(i // 4)} for i, row in enumerate(w.items(120))], gold=gold
    )
    return w.calibrate(root, w.verdicts(gold, wrong=["t000", *list(gold)[-4:]]))


def names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def drawn(axes):
    return [round(float(x), 4) for line in axes.lines for x in line.get_xdata()]


def test_agreement_draws_each_estimate_and_threshold_on_the_given_axes(thirty):
    mine = Figure().add_subplot()
    assert plots.agreement(thirty, mine) is mine
    assert {round(115 / 120, 4), 0.85, 0.6, 0.7} <= set(drawn(mine))
    assert names(mine) == ["Agreement (needs 85%)", "Cohen's κ (needs 0.6)", "Krippendorff's α (needs 0.7)"]


def test_agreement_shows_the_family_that_failed_a_judge_who_is_good_overall(tmp_path):
    gold = w.truth(200)
    w.study(tmp_path, rows=[row | {"family": f"f{i // 20}"} for i, row in enumerate(w.items(200))], gold=gold)
    axes = plots.agreement(w.calibrate(tmp_path, w.verdicts(gold, wrong=list(gold)[40:50])))
    # Half of its 20 items are wrong, which is chance: α = 1 - (39 / 40) * 0.5 / 0.5.
    assert (names(axes)[-1], drawn(axes)[-1]) == ("α in its worst family (needs 0.7)", 0.025)


def test_families_come_worst_first_with_their_own_names_and_the_rest_is_declared(thirty):
    axes = plots.families(thirty)
    _, worst, second, *others = names(axes)
    assert ("number 29" in worst, "number 00" in second) == (True, True)
    assert len(set(others)) == len(others)
    assert f"The {len(others) + 2} worst of 30 families" in axes.get_xlabel()
    assert not any(label.get_parse_math() for label in axes.get_yticklabels())


def test_confusion_has_gold_in_rows(thirty):
    assert [text.get_text() for text in plots.confusion(thirty).texts] == ["58", "2", "3", "57"]


def test_unknown_judge_or_criterion_is_named(thirty):
    with pytest.raises(evalkit.BadInputError, match=r'no judge "other"\. Choose from: judge'):
        plots.confusion(thirty, judge="other")
    with pytest.raises(evalkit.BadInputError, match='no criterion "tone"'):
        plots.annotators(thirty, criterion="tone")


@pytest.mark.parametrize("plot", ["agreement", "families", "confusion", "annotators", "pool"])
def test_void_calibration_plots_no_figure_and_says_so(tmp_path, plot):
    axes = getattr(plots, plot)(w.calibrate(w.study(tmp_path), []))
    assert (drawn(axes), axes.texts[0].get_text()[:9]) == ([], "Not shown")


def test_gate_plot_keeps_the_family_that_fails(root):
    w.suite(root, [case | {"family": LONG.format(i // 3)} for i, case in enumerate(w.cases(90))])
    assert "number 29" in names(plots.rates(w.gate(root, w.outputs(90, wrong=range(87, 90)))))[1]


def test_trend_keeps_the_mean_score_on_an_axis_that_ends_at_100(root):
    (root / "partial.py").write_text(
        "import evalkit\ndef low(case, output):\n    return evalkit.Score(0.2, passed=True)\n"
    )
    w.suite(root, scorer="partial:low")
    for revision in ("abc123", "def456"):
        w.gate(root, revision=revision)
    axes = plots.trend(evalkit.scorecard(workspace=root))
    assert (axes.get_ylim()[0] < 0.2, axes.get_ylim()[1]) == (True, 1)
    assert {label.get_text() for label in axes.get_xticklabels()} == {"abc123", "def456"}
