"""`by=` in `fit`, with fold models, Dask and the evaluation."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated_items import learn_sites, sites
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector
from skbiascorr.evaluation import cross_validate_quantifier, summarize_errors

ITEMS = sites(np.random.default_rng(0), 20, 120)
X = np.log(ITEMS.probabilities)
IS_TEST = (np.arange(2400) % 120 < 60) & (ITEMS.site < 15)
TEST = ITEMS.take(IS_TEST)


@pytest.mark.parametrize("estimator", [BiasCorrectedQuantifier, MaxDeterminantSelector])
def test_a_fitted_classifier_gives_what_its_saved_outputs_do(estimator):
    other = sites(np.random.default_rng(1), 5, 100)
    classifier = LogisticRegression().fit(np.log(other.probabilities), other.classes)
    quantifier = estimator(classifier).fit(X[IS_TEST], TEST.classes, by=TEST.site)
    saved = ITEMS._replace(probabilities=classifier.predict_proba(X))
    model = learn_sites(saved.take(IS_TEST), "probabilities", by=TEST.site)
    assert_allclose(
        quantifier.confidence_intervals(X, by=ITEMS.site),
        model.quantify(saved.probabilities, by=ITEMS.site).confidence_intervals(),
    )


def test_a_labelled_site_is_classified_by_the_model_that_was_not_trained_on_it():
    quantifier = BiasCorrectedQuantifier(KNeighborsClassifier(1), method="misclassification")
    quantifier.fit(X[IS_TEST], TEST.classes, by=TEST.site)
    # Any other fold model knows these very items, and would make no error.
    result = quantifier.quantify(X[IS_TEST], by=TEST.site)
    assert_allclose(result.output_counts.sum(axis=0), quantifier.confusion_matrix_.sum(axis=0))


@pytest.mark.parametrize("cv", ["auto", 30, KFold(3), GroupKFold(3), 0.5], ids=str)
@pytest.mark.parametrize("method", ["auto", "misclassification"])
def test_a_dask_target_gives_the_answer_of_its_items_with_any_folds(cv, method):
    quantifier = BiasCorrectedQuantifier(KNeighborsClassifier(15), method=method, cv=cv)
    quantifier.fit(X[IS_TEST], TEST.classes, by=TEST.site)
    eager = quantifier.quantify(X[::4], by=ITEMS.site[::4])
    lazy = quantifier.quantify(da.from_array(X[::4], 400), by=da.from_array(ITEMS.site[::4], 250))
    assert_allclose(lazy.confidence_intervals(), eager.confidence_intervals(), atol=1e-6)
    assert_allclose(lazy.total().class_sizes, eager.total().class_sizes)


@pytest.mark.parametrize("form", ["labels", "probabilities", "frame"])
def test_saved_outputs_are_evaluated_on_held_out_sites(form):
    outputs = pd.DataFrame(ITEMS.probabilities) if form == "frame" else ITEMS.outputs(form)
    table = cross_validate_quantifier(None, outputs, ITEMS.classes, by=ITEMS.site, cv=GroupKFold(4))
    train, test = next(GroupKFold(4).split(X, groups=ITEMS.site))
    labelled, target = ITEMS.take(train), ITEMS.take(test)
    model = learn_sites(labelled, form, by=labelled.site)
    expected = model.quantify(target.outputs(form), by=target.site)
    first = table.query("fold == 0")
    assert_allclose(first["true_size"], target.sizes.ravel())
    assert_allclose(first[["low", "high"]], expected.confidence_intervals().reshape(-1, 2))
    assert summarize_errors(table).loc["coverage", "corrected"] > 0.88
