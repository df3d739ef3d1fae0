from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbiascorr.evaluation import (
    ClassSizesProtocol,
    DirichletProtocol,
    GridProtocol,
    GroupsProtocol,
    NaturalProtocol,
)

Y = np.random.default_rng(0).permutation(np.repeat(["a", "b", "c"], [300, 150, 50]))


def class_sizes(protocol):
    samples = protocol.draw(Y, random_state=0)
    return np.array([[np.sum(Y[rows] == label) for label in "abc"] for rows in samples])


def test_natural_samples_keep_the_mix():
    sizes = class_sizes(NaturalProtocol(sample_size=100, n_samples=200))
    assert_allclose(sizes.mean(axis=0), [60, 30, 10], atol=1.5)


@pytest.mark.parametrize("concentration", [0.25, 1, 10])
def test_dirichlet_mixes_have_the_spread_asked_for(concentration):
    sizes = class_sizes(DirichletProtocol(n_samples=400, concentration=concentration))
    assert set(sizes.sum(axis=1)) == {500}
    assert np.var(sizes / 500) == pytest.approx(2 / 9 / (3 * concentration + 1), rel=0.2)


def test_the_grid_holds_every_mix_and_keeps_the_sample_size():
    sizes = class_sizes(GridProtocol(sample_size=40, n_points=5, n_repeats=2))
    mixes = [list(mix) for mix in product(range(0, 41, 10), repeat=3) if sum(mix) == 40]
    assert sorted(sizes.tolist()) == sorted(2 * mixes)
    assert set(class_sizes(GridProtocol(sample_size=7, n_points=4)).sum(axis=1)) == {7}


def test_given_sizes_are_matched_by_label():
    protocol = ClassSizesProtocol([{"c": 5, "a": 2}, {"b": 1}], n_repeats=2)
    assert class_sizes(protocol).tolist() == [[2, 0, 5], [2, 0, 5], [0, 1, 0], [0, 1, 0]]


def test_items_repeat_only_when_a_class_runs_out():
    protocol = ClassSizesProtocol([{"a": 200, "c": 50}, {"a": 200, "c": 51}], n_repeats=1)
    fitting, overflowing = protocol.draw(Y, random_state=0)
    assert len(set(fitting)) == 250
    assert len(set(overflowing[:200])) < 200


def test_each_group_is_a_sample():
    samples = GroupsProtocol().draw(list("abab"), groups=["west", "east", "east", "west"])
    assert [rows.tolist() for rows in samples] == [[1, 2], [0, 3]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DirichletProtocol(sample_size=0.5), "sample_size"),
        (lambda: DirichletProtocol(concentration=0), "concentration"),
        (lambda: NaturalProtocol(n_samples=0), "n_samples"),
        (lambda: GridProtocol().draw(np.arange(30)), "DirichletProtocol"),
        (lambda: ClassSizesProtocol([90, 10]), "map each class"),
        (lambda: ClassSizesProtocol({"a": 0.9}), r"class_sizes\['a'\]"),
        (lambda: ClassSizesProtocol({"A": 5}).draw(Y), r"\['A'\].*\['a', 'b', 'c'\]"),
        (lambda: GroupsProtocol().draw(Y), "needs groups"),
    ],
)
def test_impossible_protocols_are_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
