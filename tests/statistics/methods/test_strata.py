import numpy as np
import pytest
from simulated_items import classify, covers, items_of, widths

from skbiascorr import ErrorModel

DAY, NIGHT = np.array([[190, 10], [10, 190]]), np.array([[180, 20], [80, 120]])


def learn(matrices):
    classes, outputs = np.hstack([items_of(matrix) for matrix in matrices.values()])
    strata = np.repeat(list(matrices), [np.sum(matrix) for matrix in matrices.values()])
    return ErrorModel.from_predictions(classes, outputs, strata=strata)


def quantify_in(model, stratum, counts):
    return model.quantify(np.repeat([0, 1], counts), strata=np.repeat(stratum, sum(counts)))


def test_each_stratum_is_corrected_with_its_own_rates_and_summed():
    counts = {"night": [700, 300], "day": [50, 50]}
    outputs = np.concatenate([np.repeat([0, 1], own) for own in counts.values()])
    strata = np.repeat(list(counts), [1000, 100])
    result = learn({"day": DAY, "night": NIGHT}).quantify(outputs, strata=strata)
    np.testing.assert_allclose(result.class_sizes, [600 + 50, 400 + 50])
    alone = [
        ErrorModel.from_predictions(*items_of(matrix)).quantify_counts(own)
        for matrix, own in zip((NIGHT, DAY), counts.values(), strict=True)
    ]
    np.testing.assert_allclose(
        result.error_decomposition, sum(a.error_decomposition for a in alone)
    )
    np.testing.assert_allclose(
        result.standard_errors, np.hypot(*(a.standard_errors for a in alone))
    )


@pytest.mark.parametrize("n_hard", [300, 12])
def test_strata_cover_when_their_mix_changes(n_hard):
    rng, covered = np.random.default_rng(0), []
    test_strata, strata = np.repeat([0, 1], [300, n_hard]), np.repeat([0, 1], [200, 1800])
    test, classes = np.arange(300 + n_hard) % 3, rng.choice(3, 2000, p=[0.8, 0.15, 0.05])
    for _ in range(80):
        labels = classify(rng, test, skill=3 - 1.5 * test_strata).argmax(axis=1)
        outputs = classify(rng, classes, skill=3 - 1.5 * strata).argmax(axis=1)
        result = ErrorModel.from_predictions(test, labels, strata=test_strata).quantify(
            outputs, strata=strata
        )
        covered.append(covers(result.confidence_intervals(), np.bincount(classes)))
    assert np.mean(covered) > 0.92


def test_a_thin_stratum_is_drawn_towards_the_pooled_rates():
    model = learn({"day": DAY, "dusk": [[2, 1], [0, 3]]})
    own, pooled = 750, 500  # 500 / (2 / 3), and a symmetric matrix
    assert pooled < quantify_in(model, "dusk", [500, 500]).class_sizes[0] < (own + pooled) / 2


def test_an_unseen_stratum_takes_the_pooled_rates_as_far_as_the_strata_agree():
    alike = learn(dict.fromkeys(range(20), (DAY + NIGHT) // 2))
    unlike = learn({site: (DAY, NIGHT)[site % 2] for site in range(20)})
    seen = quantify_in(alike, 0, [600, 400])
    new, riskier = (quantify_in(model, 99, [600, 400]) for model in (alike, unlike))
    np.testing.assert_allclose([new.class_sizes, riskier.class_sizes], [seen.class_sizes] * 2)
    assert widths(seen)[0] < widths(new)[0] < min(widths(riskier)[0], 350)
    assert covers(riskier.confidence_intervals()[0], np.array([400, 611])).all()  # night, day


def test_strata_must_be_given_for_both_sets_and_spelled_alike():
    model = learn({"day": DAY, "night": NIGHT})
    with pytest.raises(ValueError, match="for the test set but not the target"):
        model.quantify([0, 1])
    with pytest.raises(ValueError, match="'Day' where the test set has 'day'"):
        model.quantify([0, 1], strata=["Day", "night"])
    with pytest.raises(ValueError, match="for the target but not the test set"):
        ErrorModel.from_predictions(*items_of(DAY)).quantify([0, 1], strata=["day", "day"])
