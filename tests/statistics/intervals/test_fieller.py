"""`method="fieller"` against Appendix B of the paper, transcribed in its own notation."""

from math import sqrt

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from skbiascorr import ErrorModel

CASES = [
    ([[270, 30], [100, 400]], [1100, 900]),
    ([[450, 50], [0, 300]], [700, 1300]),
    ([[99, 27], [19, 206]], [160, 240]),
    ([[60, 240], [350, 150]], [500, 700]),  # worse than chance
]
cases = pytest.mark.parametrize(("matrix", "counts"), CASES)
levels = pytest.mark.parametrize("z", [1.0, 1.96])


def equation_23(mu_a, mu_b, var_a, var_b, cov, z):
    middle = mu_a * mu_b - z**2 * cov
    root = sqrt(middle**2 - (mu_a**2 - z**2 * var_a) * (mu_b**2 - z**2 * var_b))
    return [(middle + sign * root) / (mu_b**2 - z**2 * var_b) for sign in (-1, 1)]


class AppendixB:
    """For class 0. `m0` and `total` are the paper's n'.0 and n'.., and `t01` is its theta."""

    def __init__(self, matrix, counts):
        (n00, n01), (n10, n11) = matrix
        self.n0, self.n1 = n00 + n01, n10 + n11
        self.t01, self.t10 = t01, t10 = n01 / self.n0, n10 / self.n1
        self.m0, self.total = counts[0], sum(counts)
        self.b = 1 - t01 - t10
        size0 = (counts[0] - t10 * self.total) / self.b  # (17)
        size1 = (counts[1] - t01 * self.total) / self.b
        self.v01 = t01 * (1 - t01) / self.n0 + t01 * (1 - t01) / size0  # (18)
        self.v10 = t10 * (1 - t10) / self.n1 + t10 * (1 - t10) / size1

    def size(self, z):
        mu_a, var_a = self.m0 - self.t10 * self.total, self.total**2 * self.v10
        return equation_23(mu_a, self.b, var_a, self.v01 + self.v10, self.total * self.v10, z)

    def error_cell(self, z):
        t01, t10, v01, v10, m0, total = self.t01, self.t10, self.v01, self.v10, self.m0, self.total
        mu_a = t01 * (m0 - t10 * total)
        var_a = t01**2 * total**2 * v10 + (m0 - t10 * total) ** 2 * v01 + total**2 * v01 * v10
        cov = total * (t10 * v01 + t01 * v10) - m0 * v01
        return equation_23(mu_a, self.b, var_a, v01 + v10, cov, z)

    def shieh_proportion(self, z):
        share = self.m0 / self.total
        v01, v10 = self.t01 * (1 - self.t01) / self.n0, self.t10 * (1 - self.t10) / self.n1
        var_a = share * (1 - share) / self.total + v10
        return equation_23(share - self.t10, self.b, var_a, v01 + v10, v10, z)


def both_classes(matrix, counts):
    return AppendixB(matrix, counts), AppendixB(np.flip(matrix), counts[::-1])


def fieller(matrix, counts, z=1.96, item_size=1, **options):
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")
    return model.quantify_counts(counts, item_size=item_size).confidence_intervals(
        method="fieller", confidence_level=2 * norm.cdf(z) - 1, **options
    )


@cases
@levels
def test_sizes_follow_appendix_b1(matrix, counts, z):
    expected = [paper.size(z) for paper in both_classes(matrix, counts)]
    assert_allclose(fieller(matrix, counts, z), expected)


@cases
@levels
def test_error_cells_follow_appendix_b2(matrix, counts, z):
    cells = fieller(matrix, counts, z, of="error_decomposition")
    expected = [paper.error_cell(z) for paper in both_classes(matrix, counts)]
    assert_allclose([cells[0, 1], cells[1, 0]], expected, atol=1e-9)


@cases
@levels
def test_population_proportions_are_shiehs_of_appendix_b3(matrix, counts, z):
    expected = [paper.shieh_proportion(z) for paper in both_classes(matrix, counts)]
    assert_allclose(fieller(matrix, counts, z, of="proportions", scope="population"), expected)


@cases
def test_error_rates_follow_equation_14(matrix, counts):
    paper = AppendixB(matrix, counts)
    expected = paper.t01 + np.array([-1, 1]) * sqrt(paper.v01)
    assert_allclose(fieller(matrix, counts, 1.0, of="error_rates")[0, 1], expected)


def test_true_positives_are_the_error_cells_of_a_classifier_with_swapped_outputs():
    matrix, counts = CASES[0]
    swapped = AppendixB(np.fliplr(matrix), counts[::-1])
    cells = fieller(matrix, counts, of="error_decomposition")
    assert_allclose(cells[0, 0], swapped.error_cell(1.96))


@pytest.mark.parametrize("scope", ["sample", "population"])
def test_a_determinant_that_may_be_zero_allows_every_size(scope):
    assert fieller([[6, 4], [4, 6]], [52, 48], scope=scope).tolist() == [[0, 100], [0, 100]]


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
def test_a_negative_estimate_gives_limits_within_what_is_possible():
    (low, high), other = fieller([[90, 10], [30, 70]], [5, 95])
    assert 0 == low <= high <= 100
    assert_allclose(other, [100 - high, 100])


@pytest.mark.parametrize("of", ["class_sizes", "error_decomposition"])
def test_each_group_gets_what_it_would_get_alone(of):
    matrix, table = CASES[0][0], [[1100, 900], [0, 0], [40, 60]]
    alone = [fieller(matrix, counts, of=of) for counts in table]
    assert_allclose(fieller(matrix, table, of=of), alone)


@pytest.mark.parametrize("of", ["class_sizes", "error_decomposition"])
def test_item_size_only_changes_the_unit(of):
    assert_allclose(fieller(*CASES[0], item_size=0.09, of=of), 0.09 * fieller(*CASES[0], of=of))


def test_more_than_two_classes_are_refused():
    with pytest.raises(ValueError, match="two classes"):
        fieller(8 * np.eye(3, dtype=int) + 1, [10, 20, 30])
