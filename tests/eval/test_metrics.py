import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from vtl.errors import VtlError
from vtl.eval import metrics
from vtl.eval.intervals import map_interval
from vtl.eval.pooling import Pooler

items = st.lists(
    st.tuples(st.booleans(), st.integers(0, 5), st.integers(1, 3)), min_size=1, max_size=30
)


def test_a_known_ap():
    ap = metrics.average_precision(np.array([1, 0, 1, 0]), np.array([0.9, 0.8, 0.7, 0.1]))
    assert ap == pytest.approx((1 + 2 / 3) / 2)


@given(items.filter(lambda rows: any(row[0] for row in rows)))
def test_ap_is_scikit_learns_with_ties_and_resampling(rows):
    truth, scores, counts = map(np.array, zip(*rows, strict=True))
    assert metrics.average_precision(truth, scores) == pytest.approx(
        average_precision_score(truth, scores)
    )
    weighted = average_precision_score(truth, scores, sample_weight=counts)
    assert metrics.average_precision(truth, scores, counts[None]) == pytest.approx([weighted])


@given(st.permutations([True] * 3 + [False] * 7))
def test_constant_scores_give_the_prevalence(truth):
    assert metrics.average_precision(np.array(truth), np.zeros(10)) == pytest.approx(0.3)


def test_permuted_labels_give_chance():
    rng = np.random.default_rng(0)
    truth = np.eye(10, dtype=bool)[rng.integers(10, size=5000)]
    scores = truth + rng.normal(0, 0.1, truth.shape)
    assert metrics.mean_average_precision(truth, scores) > 0.99
    assert metrics.mean_average_precision(rng.permutation(truth), scores) == pytest.approx(
        0.1, abs=0.01
    )


def test_intervals_hold_the_estimate_and_narrow_with_more_videos():
    rng, widths = np.random.default_rng(0), []
    for count in (100, 1600):
        truth = np.eye(2, dtype=bool)[rng.integers(2, size=count)]
        scores = truth + rng.normal(0, 1, truth.shape)
        low, high = map_interval(truth, scores)
        assert low < metrics.mean_average_precision(truth, scores) < high
        widths.append(high - low)
    assert 3 < widths[0] / widths[1] < 5


def test_accuracy_and_loss():
    truth, scores = (
        np.eye(3, dtype=bool),
        np.array([[0.5, 0.3, 0.2], [0.5, 0.25, 0.25], [0.1, 0.5, 0.4]]),
    )
    assert [metrics.top_k_accuracy(truth, scores, k) for k in (1, 2, 3)] == [1 / 3, 2 / 3, 1]
    assert metrics.log_loss(truth, scores) == pytest.approx(-np.log(0.5 * 0.25 * 0.4) / 3)


@pytest.mark.parametrize(
    ("method", "expected"), [("mean", [3, 2]), ("max", [6, 5]), ("top2", [4, 3]), ("top9", [3, 2])]
)
def test_pooling(method, expected):
    pooler = Pooler(method)
    for frames in ([[1, 5]], [[6, 0], [2, 1]]):
        pooler.add(np.array(frames))
    assert pooler.scores().tolist() == expected


def test_an_unknown_pooling_is_refused():
    with pytest.raises(VtlError, match="top0"):
        Pooler("top0")
