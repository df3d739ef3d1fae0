import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from toy_classifiers import Echo, Unretrainable, blobs, covers, fitted_logistic, texts

from skbiascorr import BiasCorrectedQuantifier, ErrorModel, IdentifiabilityWarning

X_TEST, Y_TEST = blobs([400, 400], seed=0)
X_TARGET, Y_TARGET = blobs([1800, 200], seed=1)


@pytest.fixture(scope="module")
def quantifier():
    return BiasCorrectedQuantifier(fitted_logistic()).fit(X_TEST, Y_TEST)


@pytest.mark.parametrize("method", ["auto", "misclassification", "ratio_to_tp"])
@pytest.mark.parametrize("classifier", [fitted_logistic(), GaussianNB()], ids=["fitted", "new"])
def test_corrects_a_changed_class_mix(classifier, method):
    quantifier = BiasCorrectedQuantifier(classifier, method=method).fit(X_TEST, Y_TEST)
    result = quantifier.quantify(X_TARGET)
    assert abs(result.class_sizes[1] - 200) < abs(result.output_counts[1] - 200) / 2
    assert covers(result.confidence_intervals(confidence_level=0.999), [1800, 200])


def test_gives_the_error_models_answer_to_the_classifiers_outputs(quantifier):
    classifier = fitted_logistic()
    model = ErrorModel.from_probabilities(Y_TEST, classifier.predict_proba(X_TEST))
    expected = model.quantify(classifier.predict_proba(X_TARGET))
    assert_allclose(quantifier.predict_class_sizes(X_TARGET), expected.class_sizes)
    assert_allclose(quantifier.predict_error_decomposition(X_TARGET), expected.error_decomposition)
    options = {"confidence_level": 0.8, "of": "proportions", "scope": "population"}
    assert_allclose(
        quantifier.confidence_intervals(X_TARGET, **options),
        expected.confidence_intervals(**options),
    )
    assert_array_equal(quantifier.predict(X_TARGET), classifier.predict(X_TARGET))
    assert_array_equal(
        quantifier.confusion_matrix_, confusion_matrix(Y_TEST, classifier.predict(X_TEST))
    )


@pytest.mark.parametrize(
    ("classifier", "options", "method"),
    [
        (fitted_logistic(), {}, "probabilistic"),
        (Echo(), {}, "misclassification"),
        (fitted_logistic(), {"test_set": "from_target"}, "reclassification"),
    ],
)
def test_chooses_the_method_that_the_classifier_and_test_set_allow(classifier, options, method):
    X = (X_TEST[:, 1] > 0.75).astype(int) if isinstance(classifier, Echo) else X_TEST
    quantifier = BiasCorrectedQuantifier(classifier, **options).fit(X, Y_TEST)
    assert quantifier.error_model_.method == method


def test_refuses_the_probabilistic_method_without_scores():
    with pytest.raises(ValueError, match="needs predict_proba or decision_function"):
        BiasCorrectedQuantifier(Echo(), method="probabilistic").fit(Y_TEST, Y_TEST)


@pytest.mark.parametrize("estimator", [None, LogisticRegression, [GaussianNB()]])
def test_refuses_what_is_no_classifier(estimator):
    with pytest.raises(TypeError, match="object with a predict method"):
        BiasCorrectedQuantifier(estimator).fit(X_TEST, Y_TEST)


@pytest.mark.parametrize("option", ["method", "test_set", "shrinkage"])
def test_a_misspelt_option_is_refused_before_any_training(option):
    with pytest.raises(ValueError, match=f"{option} must be"):
        BiasCorrectedQuantifier(Unretrainable(), **{option: "automatic"}).fit(X_TEST, Y_TEST)


def test_full_shrinkage_gives_the_uncorrected_counts():
    quantifier = BiasCorrectedQuantifier(fitted_logistic(), shrinkage=1.0).fit(X_TEST, Y_TEST)
    counts = np.bincount(fitted_logistic().predict(X_TARGET))
    assert_allclose(quantifier.predict_class_sizes(X_TARGET), counts)


def test_target_options_reach_the_error_model(quantifier):
    halves = np.arange(2000) // 1000
    assert_allclose(
        quantifier.confidence_intervals(
            X_TARGET, by=halves, same_error_rates=True, confidence_level=0.9
        )[1],
        quantifier.confidence_intervals(X_TARGET[1000:], confidence_level=0.9),
    )
    weighted = quantifier.predict_class_sizes(X_TARGET, sample_weight=np.full(2000, 3.0))
    assert weighted.sum() == pytest.approx(6000)


def test_a_full_audit_of_fold_models_gives_the_true_sizes():
    quantifier = BiasCorrectedQuantifier(GaussianNB()).fit(X_TEST, Y_TEST)
    result = quantifier.quantify(X_TARGET, audit=Y_TARGET)
    assert_allclose(result.class_sizes, [1800, 200])
    assert_allclose(result.output_counts, np.bincount(quantifier.predict(X_TARGET)))


def test_strata_correct_a_changed_mix_of_easy_and_hard_items():
    (X_easy, y_easy), (X_hard, y_hard) = blobs([900, 900], 2, 0.5), blobs([300, 300], 3, 2.0)
    quantifier = BiasCorrectedQuantifier(fitted_logistic(), method="misclassification").fit(
        np.vstack([X_easy, X_hard]), [*y_easy, *y_hard], strata=["easy"] * 1800 + ["hard"] * 600
    )
    X_target, _ = blobs([2700, 300], 4, 2.0)
    intervals = quantifier.confidence_intervals(
        X_target, strata=["hard"] * 3000, confidence_level=0.99
    )
    assert covers(intervals, [2700, 300])


@pytest.mark.parametrize(
    ("names", "container"),
    [
        ([1, 2], np.array),
        (["cat", "dog"], list),
        (["cat", "dog"], pd.Series),
        (["cat", "dog"], lambda y: pd.Series(y, dtype="category")),
        (["cat", "dog"], pl.Series),
        (["cat", "dog"], lambda y: pl.Series(y, dtype=pl.Categorical)),
    ],
)
def test_any_kind_of_label_gives_the_same_numbers(names, container):
    expected = BiasCorrectedQuantifier(GaussianNB()).fit(X_TEST, Y_TEST)
    y = container([names[code] for code in Y_TEST])
    renamed = BiasCorrectedQuantifier(GaussianNB()).fit(X_TEST, y)
    assert renamed.classes_.tolist() == names
    assert_allclose(renamed.confidence_intervals(X_TARGET), expected.confidence_intervals(X_TARGET))


def test_float_labels_match_a_classifiers_integer_classes(quantifier):
    as_floats = BiasCorrectedQuantifier(fitted_logistic()).fit(X_TEST, Y_TEST.astype(float))
    assert_allclose(as_floats.error_rates_, quantifier.error_rates_)


def test_labels_set_the_order_of_the_classes(quantifier):
    backwards = BiasCorrectedQuantifier(fitted_logistic(), labels=[1, 0]).fit(X_TEST, Y_TEST)
    assert_allclose(
        backwards.predict_class_sizes(X_TARGET)[::-1], quantifier.predict_class_sizes(X_TARGET)
    )
    assert backwards.score(X_TARGET, Y_TARGET) == pytest.approx(
        quantifier.score(X_TARGET, Y_TARGET)
    )


@pytest.mark.parametrize("method", ["auto", "misclassification"])
@pytest.mark.parametrize(
    ("trained", "tested"), [([0, 1], ["0", "1"]), (["cat ", "dog"], ["Cat", "dog"])]
)
def test_mismatched_spellings_are_both_shown(trained, tested, method):
    classifier = GaussianNB().fit(X_TARGET, np.array(trained)[Y_TARGET])
    with pytest.raises(ValueError, match=repr(tested[0])) as raised:
        BiasCorrectedQuantifier(classifier, method=method).fit(X_TEST, np.array(tested)[Y_TEST])
    assert repr(trained[0]) in str(raised.value).replace(repr(tested[0]), "")


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_missing_labels_and_outputs_are_located(missing):
    complete = ["a", "b"] * 10
    holed = [*complete[:7], missing, *complete[8:]]
    for X, y in [(complete, holed), (holed, complete)]:
        with pytest.raises(ValueError, match=r"missing.*\b7\b"):
            BiasCorrectedQuantifier(Echo()).fit(X, y)


@pytest.mark.parametrize(("n", "message"), [(60, "looks continuous"), (6000, "5,000 classes")])
def test_continuous_labels_are_refused_before_any_training(n, message):
    with pytest.raises(ValueError, match=message):
        BiasCorrectedQuantifier(GaussianNB()).fit(np.zeros((n, 1)), np.linspace(0, 1, n))


@pytest.mark.parametrize("method", ["auto", "misclassification"])
def test_a_class_without_test_items_is_refused_or_treated_as_an_output(method):
    quantifier = BiasCorrectedQuantifier(fitted_logistic(3), method=method)
    with pytest.raises(ValueError, match=r"\b2\b.*labels"):
        quantifier.fit(X_TEST, Y_TEST)
    quantifier.set_params(labels=[0, 1]).fit(X_TEST, Y_TEST)
    assert quantifier.confusion_matrix_.shape == (2, 3)
    assert covers(quantifier.confidence_intervals(X_TARGET, confidence_level=0.999), [1800, 200])


def test_an_output_that_the_test_set_never_saw_is_named():
    quantifier = BiasCorrectedQuantifier(Echo()).fit(list("aabbab"), list("aaabbb"))
    with pytest.raises(ValueError, match="unsure"):
        quantifier.quantify(["a", "unsure", "b"])


def test_a_constant_classifier_warns_when_quantifying_but_not_when_scoring():
    quantifier = BiasCorrectedQuantifier(DummyClassifier()).fit(X_TEST, Y_TEST)
    assert quantifier.score(X_TARGET, Y_TARGET) == pytest.approx(0.75, abs=0.05)
    with pytest.warns(IdentifiabilityWarning) as caught:
        assert covers(quantifier.quantify(X_TARGET).confidence_intervals(), [1800, 200])
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore::skbiascorr.IdentifiabilityWarning")
def test_a_class_that_the_classifier_cannot_output_gets_an_honest_interval():
    quantifier = BiasCorrectedQuantifier(fitted_logistic(2)).fit(*blobs([200] * 3, seed=2))
    X, _ = blobs([300, 100, 600], seed=3)
    assert covers(quantifier.confidence_intervals(X, confidence_level=0.99), [300, 100, 600])


def test_a_classifier_worse_than_chance_is_corrected_as_well(quantifier):
    X, y = blobs([200, 200], seed=100)
    contrary = BiasCorrectedQuantifier(LogisticRegression().fit(X, 1 - y)).fit(X_TEST, Y_TEST)
    assert_allclose(
        contrary.predict_class_sizes(X_TARGET), quantifier.predict_class_sizes(X_TARGET), atol=20
    )


def test_the_test_set_need_not_have_the_training_mix():
    quantifier = BiasCorrectedQuantifier(fitted_logistic()).fit(*blobs([9800, 200], seed=2))
    assert quantifier.predict_class_sizes(X_TARGET)[1] == pytest.approx(200, abs=60)


def test_an_absent_class_keeps_its_place(quantifier):
    result = quantifier.quantify(X_TARGET[Y_TARGET == 0])
    assert result.class_sizes[1] < 90
    assert result.confidence_intervals(confidence_level=0.999)[1, 0] == 0


@pytest.mark.parametrize("method", ["auto", "misclassification"])
def test_an_empty_target_has_no_items(method):
    quantifier = BiasCorrectedQuantifier(GaussianNB(), method=method).fit(X_TEST, Y_TEST)
    result = quantifier.quantify(X_TARGET[:0])
    assert_array_equal(result.class_sizes, [0, 0])
    assert np.isnan(result.proportions).all()
    assert quantifier.predict(X_TARGET[:0]).shape == (0,)


def test_a_forest_is_refused_its_own_training_rows():
    forest = RandomForestClassifier(40, bootstrap=False, random_state=0).fit(X_TEST, Y_TEST)
    with pytest.raises(ValueError, match=r"held-out rows.*cv=5.*cv='prefit'"):
        BiasCorrectedQuantifier(forest).fit(X_TEST, Y_TEST)
    assert BiasCorrectedQuantifier(forest, cv="prefit").fit(X_TEST, Y_TEST).prefit_
    assert not BiasCorrectedQuantifier(forest, cv=2).fit(X_TEST, Y_TEST).prefit_


def test_a_flawless_classifier_is_refused_on_200_rows_but_not_on_fewer():
    with pytest.raises(ValueError, match="makes no error on these 200 rows"):
        BiasCorrectedQuantifier(Echo()).fit(Y_TEST[:200], Y_TEST[:200])
    assert BiasCorrectedQuantifier(Echo()).fit(Y_TEST[:199], Y_TEST[:199]).prefit_


def test_an_unfitted_classifier_cannot_be_declared_fitted():
    with pytest.raises(NotFittedError):
        BiasCorrectedQuantifier(GaussianNB(), cv="prefit").fit(X_TEST, Y_TEST)


def test_a_percentage_as_confidence_level_is_refused(quantifier):
    with pytest.raises(ValueError, match=r"0\.95"):
        quantifier.confidence_intervals(X_TARGET, confidence_level=95)


@pytest.mark.parametrize("fitted", [True, False])
def test_a_text_pipeline_works_in_searches_and_survives_pickling(fitted):
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    if fitted:
        pipeline.fit(*texts([100, 100], seed=0))
    search = GridSearchCV(BiasCorrectedQuantifier(pipeline), {"shrinkage": [1.0, 0.0]}, cv=2)
    best = pickle.loads(pickle.dumps(search.fit(*texts([300, 300], seed=1)).best_estimator_))
    assert (best.shrinkage, best.prefit_) == (0.0, fitted)
    target, _ = texts([100, 900], seed=2)
    assert covers(best.confidence_intervals(target, confidence_level=0.999), [100, 900])


def test_score_rewards_quantification_where_accuracy_cannot_tell():
    X, y = blobs([600, 600], seed=2)
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    corrected, raw = (
        cross_validate(BiasCorrectedQuantifier(tree, shrinkage=weight), X, y, cv=2)["test_score"]
        for weight in (0.0, 1.0)
    )
    assert corrected.min() > raw.max()


def test_score_is_one_minus_total_variation():
    perfect = BiasCorrectedQuantifier(Echo(), cv="prefit").fit(Y_TEST, Y_TEST)
    assert perfect.score(Y_TARGET, Y_TARGET) == pytest.approx(1)
    # Every item is called 1, and the true share of class 0 is uniform, with mean 1/2.
    assert perfect.score(np.ones_like(Y_TARGET), Y_TARGET) == pytest.approx(0.5, abs=0.1)


def test_score_weighs_the_items():
    perfect = BiasCorrectedQuantifier(Echo(), cv="prefit").fit(Y_TEST, Y_TEST)
    is_wrong = np.arange(800) < 300
    outputs = np.where(is_wrong, 1, Y_TEST)
    assert perfect.score(outputs, Y_TEST) < 0.9
    assert perfect.score(outputs, Y_TEST, sample_weight=~is_wrong) == pytest.approx(1)


def test_a_test_set_from_one_target_cannot_be_scored_on_others():
    quantifier = BiasCorrectedQuantifier(fitted_logistic(), test_set="from_target")
    with pytest.raises(ValueError, match="test_set='separate' to score"):
        quantifier.fit(X_TEST, Y_TEST).score(X_TARGET, Y_TARGET)


def test_score_names_a_label_that_is_no_class(quantifier):
    with pytest.raises(ValueError, match="y has 2"):
        quantifier.score(*blobs([5, 5, 5], seed=2))
