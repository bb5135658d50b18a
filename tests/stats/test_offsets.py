import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from annotaudit.stats.offsets import apply_offsets, fit_offsets, target_counts


def best_assignment(scores, counts):
    seats = np.repeat(np.arange(len(counts)), counts)
    return seats[linear_sum_assignment(scores[:, seats], maximize=True)[1]]


@pytest.mark.slow
@pytest.mark.parametrize("n_labels", [2, 3, 5, 20, 77])
@pytest.mark.parametrize("shared_noise", [0, 300])
def test_offsets_give_the_optimal_assignment(n_labels, shared_noise):
    rng = np.random.default_rng(n_labels)
    for n in [n_labels, *rng.integers(n_labels, 300, 6), 1100]:
        scores = rng.standard_normal((n, n_labels)) + rng.normal(0, 3, n_labels)
        scores[:, :2] += shared_noise * rng.standard_normal((n, 1))
        shares = rng.dirichlet(np.ones(n_labels))
        offsets = fit_offsets(scores, shares)
        assert offsets[0] == 0
        expected = best_assignment(scores, target_counts(shares, n))
        assert (apply_offsets(scores, offsets) == expected).all()


@pytest.mark.parametrize("step", [1e-12, 0.25])
def test_the_starting_point_leaves_no_trace(step):
    # Folds start from offsets that saw every label, so anything else would be a leak.
    rng = np.random.default_rng(0)
    scores, shares = np.round(rng.standard_normal((200, 5)) / step) * step, np.arange(1, 6) / 15
    warm = fit_offsets(scores, shares, start=rng.normal(0, 5, 5))
    assert warm == pytest.approx(fit_offsets(scores, shares), abs=1e-9)


def test_offsets_follow_their_labels_whatever_the_order_of_items_and_labels():
    rng = np.random.default_rng(1)
    scores, shares = rng.standard_normal((150, 4)), np.array([0.1, 0.2, 0.3, 0.4])
    order = [2, 0, 3, 1]
    expected = fit_offsets(scores, shares)[order]
    moved = fit_offsets(rng.permutation(scores)[:, order], shares[order])
    assert moved == pytest.approx(expected - expected[0])


def test_with_two_labels_the_boundary_lies_midway():
    scores = np.array([[0, -1], [0, -2], [0, -5], [0, -6.0]])
    assert fit_offsets(scores, np.array([0.5, 0.5])).tolist() == [0, 3.5]


@pytest.mark.parametrize(
    ("shares", "n", "counts"),
    [
        ([0.46, 0.34, 0.2], 10, [5, 3, 2]),
        ([0.98, 0.01, 0.01], 10, [8, 1, 1]),
        ([1, 1, 1], 4, [2, 1, 1]),
    ],
)
def test_counts_go_by_largest_remainder(shares, n, counts):
    assert target_counts(np.array(shares), n).tolist() == counts


@given(st.lists(st.floats(1e-6, 1), min_size=2, max_size=30), st.integers(0, 500))
def test_counts_add_up_and_leave_no_label_empty(shares, n_more):
    counts = target_counts(np.array(shares), len(shares) + n_more)
    assert counts.sum() == len(shares) + n_more
    assert counts.min() >= 1


def test_a_tie_keeps_the_native_label_or_else_takes_the_first():
    scores = np.array([[-2, -1, -3], [-9, -9, -8.5], [-1, -9, -2.0]])
    assert apply_offsets(scores, np.array([1, 0, 0])).tolist() == [1, 0, 0]
    assert apply_offsets(scores, np.array([1, 1, 0])).tolist() == [1, 0, 0]
    assert apply_offsets(scores, np.array([0.5 + 1e-12, 0, 0])).tolist() == [1, 2, 0]


@pytest.mark.parametrize("n_labels", [2, 4])
def test_scores_at_one_floor_do_not_all_flip(n_labels):
    scores = np.full((1000, n_labels), -9999.0)
    scores[:, 0] = -0.01
    scores[:30, 1] = np.linspace(-9, -5, 30)
    shares = np.array([0.9, *[0.1 / (n_labels - 1)] * (n_labels - 1)])
    labels = apply_offsets(scores, fit_offsets(scores, shares))
    assert np.flatnonzero(labels).tolist() == list(range(30))


def test_fewer_items_than_labels_get_no_offsets():
    assert fit_offsets(np.eye(3)[:2], np.ones(3)).tolist() == [0, 0, 0]
