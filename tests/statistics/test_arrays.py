"""The fast forms of numpy's own operations give what those do."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skbiascorr._statistics.arrays import count_below, row_maxima


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (40_000, 2), (9_000, 10), (700, 300)])
def test_row_maxima_are_the_first_of_any_ties(shape):
    table = np.random.default_rng(0).integers(5, size=shape) / 4
    columns, values = row_maxima(table)
    assert_array_equal(columns, table.argmax(axis=1))
    assert_array_equal(values, table.max(axis=1))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("power", [1, 12])
def test_counting_on_a_grid_is_a_binary_search(side, power):
    rng = np.random.default_rng(0)
    points = np.sort(np.append(rng.random(500) ** power, [-0.25, 0.5, 0.5]))
    beside = [np.nextafter(points, end) for end in (-1, 2)]
    values = np.concatenate([rng.uniform(-0.5, 1.5, 100_000), points, *beside])
    assert_array_equal(count_below(points, values, side), np.searchsorted(points, values, side))
