"""Precision, recall, F1 and accuracy in the target."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated_items import audit_column, covers, items_of, sites
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from skbiascorr import ErrorModel, quantify_audited

METRICS = ("precision", "recall", "f1", "accuracy")
RATES = np.array([[0.8, 0.15, 0.05], [0.1, 0.85, 0.05], [0.1, 0.1, 0.8]])


def true_metrics(classes, outputs):
    scores = precision_recall_fscore_support(classes, outputs, average=None)[:3]
    return dict(zip(METRICS, [*scores, accuracy_score(classes, outputs)], strict=True))


def test_olofssons_users_producers_and_overall_accuracies():
    # Olofsson et al. 2014, Remote Sensing of Environment 148:42-57, Table 8 and page 54.
    matrix = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
    model = ErrorModel.from_confusion_matrix(matrix, rows="predicted", test_set="from_target")
    result = model.quantify_counts([200_000, 150_000, 3_200_000, 6_450_000])
    assert_array_equal(result.precision.round(2), [0.88, 0.73, 0.93, 0.96])
    assert_array_equal(result.recall.round(2), [0.75, 0.85, 0.93, 0.96])
    assert result.accuracy.round(2) == 0.95
    assert (np.ptp(result.confidence_intervals(of="accuracy")) / 2).round(2) == 0.02


def test_stehmans_accuracies_where_strata_are_not_the_map_classes():
    # Stehman 2014, International Journal of Remote Sensing 35:4923-4939, pages 4932-4936. The paper
    # gives no map, so each stratum of this one has the classes of its sample.
    mapped = np.array(list("AAAAAAABBBABBBBBBBBBBBCCCCCCBBDDDDDDDDDD"))
    reference = np.array(list("AAAAACBABCABBBBBAABBCCCCCDDBBADDDDDDDCCB"))
    strata, copies = np.repeat([range(4), [4000, 3000, 2000, 1000]], 10, axis=1)
    model = ErrorModel.from_predictions(reference, mapped, strata=strata, test_set="from_target")
    result = model.quantify(mapped.repeat(copies), strata=strata.repeat(copies))
    rows = result.performance().iloc[[12, 1, 5]]
    assert rows["metric"].tolist() == ["accuracy", "precision", "recall"]
    assert_array_equal(rows["estimate"].round(3), [0.63, 0.574, 0.794])
    assert_allclose(rows["standard_error"], [0.085, 0.125, 0.114], rtol=0.02)


def test_with_every_item_labelled_the_metrics_are_known():
    classes, outputs = items_of([[50, 7, 2], [4, 30, 9], [0, 3, 20]])
    result = quantify_audited(outputs, classes)
    for name, truth in true_metrics(classes, outputs).items():
        assert_allclose(getattr(result, name), truth)
        assert_allclose(result.confidence_intervals(of=name).T, [truth, truth])
    # scipy.stats.binomtest(100, 125).proportion_ci(method="wilson")
    limits = result.confidence_intervals(of="accuracy", scope="population")
    assert_allclose(limits, [0.7214, 0.8607], atol=1e-4)


@pytest.mark.filterwarnings("ignore:This recall is assumed")
@pytest.mark.parametrize("design", ["test set", "audit"])
def test_intervals_cover_the_targets_own_metrics(design):
    rng, held = np.random.default_rng(0), []
    for _ in range(150):
        classes, outputs = items_of(rng.multinomial([1200, 600, 200], RATES))
        if design == "audit":
            result = quantify_audited(outputs, audit_column(classes, rng.permutation(2000)[:150]))
        else:
            matrix = rng.multinomial(60, RATES)
            model = ErrorModel.from_confusion_matrix(matrix, rows="true", test_set="separate")
            result = model.quantify(outputs)
        truths = true_metrics(classes, outputs).items()
        held.append([covers(result.confidence_intervals(of=of), own).mean() for of, own in truths])
    assert np.mean(held, axis=0).min() > 0.92


def test_a_flawless_classifier_may_have_perfect_metrics():
    classes = np.arange(300) % 3
    labels = audit_column(classes, slice(None, None, 7))
    result = quantify_audited(classes, labels, by=np.arange(300) // 30)
    for name in ("precision", "recall", "f1"):
        assert covers(result.confidence_intervals(of=name), 1).all()


def test_clustered_errors_widen_the_accuracy_even_where_they_cancel_in_the_sizes():
    cluster, classes = np.divmod(np.arange(4000), 10)
    classes, is_bad = classes % 2, cluster % 5 == 0
    outputs, labels = np.where(is_bad, 1 - classes, classes), audit_column(classes, cluster < 40)
    error = quantify_audited(outputs, labels, clusters=cluster).performance()["standard_error"]
    assert error.iloc[-1] == pytest.approx(np.sqrt(0.2 * 0.8 / 40 * 0.9), rel=0.1)


def test_a_pooled_audit_keeps_the_errors_that_its_labels_show():
    items = sites(np.random.default_rng(0), 10, 500, quirks=0.0, skill=0.5, concentration=100.0)
    outputs, labels = items.outputs("labels"), audit_column(items.classes, slice(None, None, 25))
    result = quantify_audited(outputs, labels, by=items.site)
    assert result.accuracy.mean() == pytest.approx(np.mean((outputs == labels)[::25]), abs=0.03)


@pytest.mark.parametrize(
    ("method", "assumed"), [("misclassification", "recall"), ("reclassification", "precision")]
)
def test_a_metric_that_is_only_the_test_sets_says_so(method, assumed):
    classes, outputs = items_of((100 * RATES).astype(int))
    model = ErrorModel.from_predictions(classes, outputs, method=method)
    result = model.quantify_counts([500, 300, 200])
    with pytest.warns(UserWarning, match=f"{assumed} is assumed, not measured"):
        assert_allclose(getattr(result, assumed), true_metrics(classes, outputs)[assumed])
    with pytest.warns(UserWarning, match="assumed, not measured"):
        result.confidence_intervals(of=assumed)
    basis = dict(result.performance()[["metric", "basis"]].to_numpy())
    assert basis == dict.fromkeys(METRICS, "implied") | {assumed: "assumed"}
    audited = model.quantify(outputs, audit=audit_column(classes, slice(None, None, 3)))
    assert set(audited.performance()["basis"]) == {"measured"}
