"""Leaderboards, and comparisons that shared clusters pair."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import sem, ttest_rel
from simulated_items import audit_column

from skbiascorr import ErrorModel, quantify_audited


def answers(rng, means, n_prompts=150):
    """Grades, (systems, prompts), that depend mostly on the prompt; and a judge's."""
    shape = len(means), n_prompts
    merit = np.c_[means] + rng.standard_normal(n_prompts) + rng.normal(0, 0.5, shape)
    grades = np.clip(merit.round(), 1, 5).astype(int)
    return grades, np.clip(grades + rng.choice([-1, 0, 1], shape, p=[0.1, 0.7, 0.2]), 1, 5)


def audited(grades, judge, labelled=slice(None), **options):
    system, prompt = np.indices(grades.shape).reshape(2, -1)
    labels = audit_column(grades.ravel(), labelled)
    options = {"by": system, "clusters": prompt, "classes": range(1, 6)} | options
    return quantify_audited(judge.ravel(), labels, **options)


@pytest.mark.parametrize("pool_groups", [True, False])
def test_with_every_item_labelled_a_change_is_the_paired_t_test(pool_groups):
    grades, judge = answers(np.random.default_rng(0), [3.0, 3.2, 3.5])
    result = audited(grades, judge, pool_groups=pool_groups)
    change, test = result.mean().change(0, 1, scope="population"), ttest_rel(grades[1], grades[0])
    assert change.standard_errors == pytest.approx(sem(grades[1] - grades[0]), rel=0.03)
    assert_allclose(change.confidence_intervals(), test.confidence_interval(), atol=0.015)
    assert "paired" in repr(change)
    tops = result.change(0, 1, of="proportions", scope="population").standard_errors[3]
    assert tops == pytest.approx(sem(np.diff(1.0 * (grades[:2] == 4), axis=0)[0]), rel=0.03)
    unpaired = audited(grades, judge, clusters=None).mean().change(0, 1, scope="population")
    assert unpaired.standard_errors > 1.5 * change.standard_errors


def test_shared_prompts_make_a_sum_of_systems_less_sure():
    grades, judge = answers(np.random.default_rng(0), [3.0, 3.2, 3.5])
    both = audited(grades, judge).total(by={0: "a", 1: "a", 2: "b"}).mean()
    error = both.to_frame(scope="population")["standard_error"][0]
    assert error == pytest.approx(sem(grades[:2].mean(axis=0)), rel=0.03)


@pytest.mark.parametrize("design", ["test set", "audit"])
def test_a_paired_error_is_the_spread_over_sets_of_prompts(design):
    rng, changes = np.random.default_rng(0), []
    model = ErrorModel.from_predictions(*map(np.ravel, answers(rng, [3.0], 50_000)))
    system, prompt = np.indices((2, 300)).reshape(2, -1)
    for _ in range(200):
        grades, judge = answers(rng, [3.0, 3.0], 300)
        if design == "audit":
            result = audited(grades, judge, prompt < 100, pool_groups=False)
        else:
            result = model.quantify(
                judge.ravel(), by=system, clusters=prompt, same_error_rates=True
            )
        changes.append(result.mean().change(0, 1, scope="population"))
    spread = np.std([change.estimate for change in changes])
    assert np.mean([own.standard_errors for own in changes]) == pytest.approx(spread, rel=0.15)


def test_known_means_have_known_ranks():
    grades, judge = answers(np.random.default_rng(0), [3.0, 4.0, 2.0, 3.0])
    grades[3] = grades[0]
    grade = audited(grades, judge).mean()
    ranking = grade.ranks()
    assert ranking.ranks.tolist() == [2, 1, 4, 2]
    assert ranking.limits.tolist() == [[2, 3], [1, 1], [4, 4], [2, 3]]
    assert ranking.to_frame()["group"].tolist() == [1, 0, 3, 2]
    assert grade.ranks(ascending=True).limits.tolist() == [[2, 3], [4, 4], [1, 1], [2, 3]]
    assert_array_equal(ranking.differs[0], [False, True, True, False])


def test_pairs_share_one_error_rate():
    grade = audited(*answers(np.random.default_rng(0), [3.0, 3.1, 3.2, 3.6])).mean()
    pairs = grade.ranks(scope="population", confidence_level=0.94).pairs()
    assert_array_equal(pairs["differs"], pairs["pvalue"] < 0.06)
    assert 0 < pairs["differs"].sum() < 6
    alone = grade.change(0, 1, scope="population").confidence_intervals(confidence_level=0.99)
    assert_allclose(pairs.loc[0, ["low", "high"]].to_numpy(float), alone, atol=0.01)


def test_equal_systems_are_seldom_told_apart():
    rng, is_labelled = np.random.default_rng(0), np.arange(8 * 150) % 150 < 40
    means = (audited(*answers(rng, [3.0] * 8), is_labelled).mean() for _ in range(150))
    assert np.mean([own.ranks(scope="population").differs.any() for own in means]) < 0.07


def test_ranks_need_groups():
    grades, judge = answers(np.random.default_rng(0), [3.0])
    with pytest.raises(ValueError, match="from 2 to"):
        audited(grades, judge).mean().ranks()
    with pytest.raises(TypeError, match="no groups"):
        audited(grades, judge, by=None).mean().ranks()
