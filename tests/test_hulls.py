"""The measure of overlap in benchmarks/hulls.py, on shapes whose answer is known."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))

import hulls

TRIANGLE = np.array([[0.0, 0], [2, 0], [0, 2]])


def turned(points, dimensions=300):
    """The same shape, somewhere in a space of many dimensions."""
    rng = np.random.default_rng(1)
    return points @ np.linalg.qr(rng.normal(size=(dimensions, 3)))[0].T[: points.shape[1]] + rng.normal(size=dimensions)


def test_distances_to_a_side_a_corner_and_the_inside():
    points = np.array([[2.0, 2], [-3, -4], [0.5, 0.5]])
    assert hulls.distances(turned(points), turned(TRIANGLE)) == pytest.approx([2**0.5, 5, 0], abs=1e-3)


@pytest.mark.parametrize(("other", "share"), [(TRIANGLE / 2, 0.25), (TRIANGLE * [1, 0.5], 0.5), (TRIANGLE + 3, 0)])
def test_the_share_of_points_at_no_distance_is_the_share_of_the_area(other, share):
    points = hulls.sample(turned(TRIANGLE), 2000, np.random.default_rng(0))
    assert np.mean(hulls.distances(points, turned(other)) < 1e-3) == pytest.approx(share, abs=0.03)


def test_a_parallel_copy_shares_no_area_and_is_as_far_as_it_was_moved():
    flat = np.pad(TRIANGLE, ((0, 0), (0, 1)))
    points = hulls.sample(turned(flat), 50, np.random.default_rng(0))
    assert hulls.distances(points, turned(flat + np.array([0, 0, 0.3]))) == pytest.approx([0.3] * 50, abs=1e-3)
