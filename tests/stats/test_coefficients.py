import re
import tracemalloc

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from evalkit._values.errors import BadInputError
from evalkit.stats import _agreement, _alpha, _kappa, cohen_kappa, fleiss_kappa, krippendorff_alpha

LEVELS = ("nominal", "ordinal", "interval", "ratio")
POINTS = st.sampled_from([0, 1, 2, 5, 9])


def tables(rating, raters):
    return raters.flatmap(
        lambda r: st.lists(st.lists(rating, min_size=r, max_size=r), min_size=1, max_size=12)
    )


def varies(rows):
    given = [[x for x in row if x is not None] for row in rows]
    return len({x for row in given if len(row) > 1 for x in row}) > 1


def cohen(rows, **options):
    return cohen_kappa([row[0] for row in rows], [row[1] for row in rows], **options)


@pytest.fixture(scope="class", params=["libraries", "own sums"])
def _either_route(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "own sums":
            patch.setattr(_alpha, "LIBRARY_CELLS", 0)
            patch.setattr(_kappa, "LIBRARY_CELLS", 0)
        yield


@pytest.mark.usefixtures("_either_route")
class TestValuesEqualTheLibraries:
    @staticmethod
    @given(tables(POINTS | st.none(), st.integers(2, 5)), st.sampled_from(LEVELS))
    def test_alpha(rows, level):
        assume(varies(rows))
        expected = krippendorff.alpha(np.array(rows, dtype=float).T, level_of_measurement=level)
        assert krippendorff_alpha(rows, level=level).value == pytest.approx(expected, abs=1e-12)

    @staticmethod
    @given(
        tables(POINTS, st.just(2)),
        st.sampled_from([None, "linear", "quadratic"]),
        st.sampled_from([None, range(10)]),
    )
    def test_cohen(rows, weights, scale):
        assume(varies(rows))
        expected = cohen_kappa_score(*np.transpose(rows), weights=weights, labels=scale and list(scale))
        assert cohen(rows, weights=weights, categories=scale).value == pytest.approx(expected, abs=1e-12)

    @staticmethod
    @given(tables(POINTS, st.integers(2, 5)))
    def test_fleiss(rows):
        assume(varies(rows))
        expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(rows)[0])
        assert fleiss_kappa(rows).value == pytest.approx(expected, abs=1e-12)


@given(
    tables(POINTS | st.none(), st.integers(2, 4)),
    st.sampled_from(
        [
            cohen,
            fleiss_kappa,
            *(lambda r, level=level, **o: krippendorff_alpha(r, level=level, **o) for level in LEVELS),
        ]
    ),
    st.randoms(),
)
def test_intervals_have_width_stay_in_range_and_ignore_order_and_cluster_names(rows, statistic, random):
    clusters = [random.randrange(5) for _ in rows]
    order = random.sample(range(len(rows)), len(rows))
    e = statistic(rows, clusters=clusters)
    assert e == statistic([rows[i] for i in order], clusters=[f"c{9 - clusters[i]}" for i in order])
    if e.value is None:
        assert e.reason
    else:
        assert -1 - 1e-12 <= e.low <= e.value <= e.high <= 1
        assert e.high - e.low > 1e-3


def test_unused_levels_of_a_declared_scale_count():
    a, b = [1, 2, 5, 5, 1, 2], [2, 1, 5, 2, 1, 5]
    assert cohen_kappa(a, b, weights="quadratic", categories=[1, 2, 3, 4, 5]).value == pytest.approx(
        0.4231, abs=5e-5
    )
    assert cohen_kappa(a, b, weights="quadratic").value == pytest.approx(0.5)
    scale = ["bad", "poor", "fair", "good", "best"]
    words = cohen_kappa(
        [scale[x - 1] for x in a], [scale[x - 1] for x in b], weights="quadratic", categories=scale
    )
    assert words.value == pytest.approx(0.4231, abs=5e-5)


def test_perfect_agreement_on_few_items_settles_nothing():
    labels = [1] * 15 + [0]
    kappa = cohen_kappa(labels, labels)
    assert (kappa.value, kappa.high) == (1, 1)
    assert kappa.low < 0.6


def test_fleiss_counts_items_alike_however_many_ratings_they_have():
    # Agreement is (1 + 1 + 1/3) / 3; "a" has the share (1 + 0 + 2/3) / 3, so chance is 41/81.
    kappa = fleiss_kappa([["a", "a", None], ["b", "b", "b"], ["a", "a", "b"], ["b", None, None]])
    assert (kappa.value, kappa.n) == (pytest.approx((63 - 41) / (81 - 41)), 3)


@pytest.mark.parametrize("missing", [None, float("nan"), np.float32("nan"), pd.NA])
def test_a_missing_rating_is_never_a_category(missing):
    kappa = cohen_kappa(["y", "n", "y", "y", missing], ["y", "n", "n", missing, missing])
    assert (kappa.value, kappa.n) == (pytest.approx(0.4), 3)


def test_pandas_objects_are_read_by_position():
    frame = pd.DataFrame({"a": [1, 0, 1, None], "b": [1, 0, 0, 1]}, index=[9, 3, 5, 1], dtype="Int64")
    assert cohen_kappa(frame.a, frame.b, clusters=frame.index).value == pytest.approx(0.4)
    assert krippendorff_alpha(frame).value == pytest.approx(4 / 9)


@pytest.mark.parametrize("statistic", [cohen, fleiss_kappa, krippendorff_alpha])
@pytest.mark.parametrize("rows", [[], [[1, 1]] * 5, [[1, None], [None, 0]], [[1, 1], [0, None]]])
def test_no_items_or_one_class_is_undefined(statistic, rows):
    e = statistic(rows)
    assert (e.value, e.low, e.high) == (None, None, None)
    assert e.reason


@pytest.mark.parametrize("statistic", [fleiss_kappa, krippendorff_alpha])
def test_a_single_rater_is_undefined(statistic):
    assert statistic([[1], [0], [1]]).reason == "no item has two ratings"


def test_copies_within_a_cluster_add_nothing():
    rows = [[1, 1]] * 20 + [[0, 0]] * 7 + [[1, 0]] * 3
    once, copied = cohen(rows), cohen(rows * 5, clusters=[*range(30)] * 5)
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high), abs=0.01)
    assert cohen(rows, clusters=range(30)) == cohen(rows, clusters=[None] * 30) == once


def test_many_raters_with_few_ratings_each():
    rng = np.random.default_rng(0)
    rows = np.where(
        rng.random((40, 60)) < 0.5, rng.integers(0, 3, (40, 1)) + rng.integers(0, 2, (40, 60)), np.nan
    )
    alpha = krippendorff_alpha(rows, level="interval")
    assert alpha.value == pytest.approx(krippendorff.alpha(rows.T))
    assert alpha == krippendorff_alpha(rows[::-1, ::-1], level="interval")


def test_the_large_sample_interval_continues_the_drawn_one(monkeypatch):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 8, (1000, 1)) + rng.integers(0, 5, (1000, 2))
    drawn = krippendorff_alpha(rows, level="interval")
    monkeypatch.setattr(_agreement, "_MOST_PATTERNS_DRAWN", 0)
    large = krippendorff_alpha(rows, level="interval")
    assert (large.low, large.high) == pytest.approx((drawn.low, drawn.high), abs=0.004)
    assert large != drawn


def test_interval_alpha_on_distinct_floats_needs_little_memory():
    rng = np.random.default_rng(0)
    rows = 1e9 + rng.normal(size=(100_000, 1)) + rng.normal(0, 0.5, (100_000, 2))
    tracemalloc.start()
    alpha = krippendorff_alpha(rows, level="interval")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert alpha.low < 1 / (1 + 0.5**2) < alpha.high < alpha.low + 0.01
    assert peak < 200e6
    same = krippendorff_alpha(rows[:500, [0, 0]], level="interval")
    assert 0.95 < same.low < same.value == same.high == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cohen_kappa([1, 0], [1]), "equally long, not 2 and 1"),
        (lambda: cohen_kappa("10", "10"), "a must be a flat sequence"),
        (lambda: cohen_kappa([1, 0], [1, 0], weights="cubic"), "not 'cubic'"),
        (
            lambda: cohen_kappa(["low", "high"], ["low", "low"], weights="linear"),
            "needs categories, in order",
        ),
        (lambda: cohen_kappa([1, 7], [1, 2], categories=[1, 2]), "The rating 7 is not among"),
        (lambda: cohen_kappa([1, 2], [1, 2], categories=[1, 2, 1]), "each category once"),
        (lambda: cohen_kappa([1, 0], [1, 0], clusters=["a"]), "1 names for 2 items"),
        (lambda: cohen_kappa([1, 0], [1, 0], clusters=[["a"], ["b"]]), "sequence of names"),
        (lambda: cohen_kappa([{}, {}], [1, 0]), "a single value"),
        (lambda: fleiss_kappa([[1, 0], [1]]), "rows of one length"),
        (lambda: krippendorff_alpha([1, 0]), "items × raters"),
        (lambda: krippendorff_alpha([[1, 0]], level="likert"), "not 'likert'"),
        (lambda: krippendorff_alpha([["1", "2"]], level="ordinal"), "finite numbers"),
        (lambda: krippendorff_alpha([[1, np.inf]], level="interval"), "finite numbers"),
        (lambda: krippendorff_alpha([[1, -1]], level="ratio"), "0 or more, not -1"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        call()
