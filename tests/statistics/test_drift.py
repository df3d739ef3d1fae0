import numpy as np
import pytest
from scipy.stats import chi2_contingency
from simulated_items import audit_column, classify, covers, items_of, widths

from skbiascorr import DriftWarning, ErrorModel

CLASSES = np.repeat([0, 1, 2], [900, 400, 200])


def learn(rng, **options):
    classes = np.repeat([0, 1, 2], 300)
    return ErrorModel.from_probabilities(classes, classify(rng, classes), **options)


@pytest.mark.parametrize("method", ["auto", "misclassification"])
def test_drift_warns_once_and_widens_only_the_groups_that_drifted(method):
    rng = np.random.default_rng(0)
    model = learn(rng, method=method)
    parts = [classify(rng, CLASSES, skill=skill) for skill in (2, 2, 0.8, 0.8)]
    by = np.repeat([1, 2, 3, 4], len(CLASSES))
    with pytest.warns(DriftWarning, match=r"2 of 4 groups.*select_audit") as caught:
        result = model.quantify(np.vstack(parts), by=by, same_error_rates=True)
    assert len(caught) == 1
    assert (result.drift_pvalue < 0.01).tolist() == [False, False, True, True]
    np.testing.assert_allclose(widths(result)[0], widths(model.quantify(parts[0])))
    assert (widths(result)[2] > 3 * widths(result)[0]).all()
    assert covers(result.confidence_intervals(), np.bincount(CLASSES))[2:].all()
    assert "drift p" in repr(result)

    assert (result.change(1, 3).standard_errors > 3 * result.change(1, 2).standard_errors).all()
    assert covers(result.change(1, 3).confidence_intervals(), 0).all()
    assert covers(result.trend().confidence_intervals(), 0).all()


@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
@pytest.mark.parametrize(("n_classes", "per_class"), [(2, 25), (2, 400), (10, 25)])
def test_a_change_of_class_mix_alone_is_rarely_flagged(n_classes, per_class):
    rng, pvalues = np.random.default_rng(0), []
    test = np.repeat(np.arange(n_classes), per_class)
    for _ in range(150):
        model = ErrorModel.from_probabilities(
            test, classify(rng, test, n_classes), method="misclassification"
        )
        classes = rng.choice(n_classes, 500, p=rng.dirichlet(np.ones(n_classes)))
        pvalues.append(model.quantify(classify(rng, classes, n_classes)).drift_pvalue)
    assert not np.isnan(pvalues).any()
    assert np.mean(np.array(pvalues) < 0.05) < 0.09  # 0.05, and two standard errors


def test_the_pvalue_agrees_with_a_two_sample_chi_square():
    matrix, counts = [[6000, 2000, 2000], [0, 10000, 0]], [6100, 4000, 1920]
    model = ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")
    # Class 1 explains any surplus of the middle output, which leaves the other two to compare.
    expected = chi2_contingency([[6000, 2000], [6100, 1920]], correction=False).pvalue
    assert model.quantify_counts(counts).drift_pvalue == pytest.approx(expected, abs=0.01)


def test_labels_show_drift_only_where_no_mix_explains_the_counts():
    model = ErrorModel.from_predictions(*items_of([[900, 100], [300, 700]]))
    assert np.isnan(model.quantify_counts([500, 500]).drift_pvalue)
    with pytest.warns(DriftWarning):
        assert model.quantify_counts([50, 950]).drift_pvalue < 1e-6


def test_an_audit_reports_drift_without_warning_or_widening():
    rng = np.random.default_rng(0)
    audit = audit_column(CLASSES, rng.choice(len(CLASSES), 300, replace=False))
    result = learn(rng).quantify(classify(rng, CLASSES, skill=0.8), audit=audit)
    assert result.drift_pvalue < 0.001
    assert (widths(result) < 0.15 * len(CLASSES)).all()


@pytest.mark.parametrize("has_keys", [False, True])
def test_the_warning_advises_keys_only_to_a_test_set_without_them(has_keys):
    rng = np.random.default_rng(0)
    classes = np.arange(3000) % 3
    keys = np.arange(3000) // 300 if has_keys else None
    model = ErrorModel.from_probabilities(classes, classify(rng, classes, skill=3), by=keys)
    with pytest.warns(DriftWarning) as caught:
        model.quantify(classify(rng, classes, skill=0.5), same_error_rates=True)
    assert ("its own by=" in str(caught[0].message)) != has_keys
