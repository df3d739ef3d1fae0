"""A Dask target gives the answer of the same items in memory."""

import os
import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from toy_classifiers import Recording, blobs, fitted_logistic

from skbiascorr import BiasCorrectedQuantifier, ErrorModel, MaxDeterminantSelector, quantify
from skbiascorr.evaluation import NaturalProtocol, cross_validate_quantifier

X_TEST, Y_TEST = blobs([150, 150, 150], seed=0)
X, _ = blobs([400, 150, 50], seed=1)
ROWS = np.arange(len(X))
MONTHS = 5 - ROWS // 120  # Sorted, so that every partition lacks most groups.
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))
CHUNKS = (0, 100, 0, 1, 299, 200, 0)
FEATURES = list("abcd")


@pytest.fixture(autouse=True)
def _without_threads():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def cluster_client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            # Even without a dashboard, the scheduler serves its health, by default on port 8787.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client(cluster_client, _without_threads):
    with dask.config.set(scheduler=cluster_client):
        yield cluster_client


def chunked(values, chunks=CHUNKS):
    return da.from_array(values, chunks=(chunks, *values.shape[1:]))


def fit(classifier=None, strata=None, **options):
    quantifier = BiasCorrectedQuantifier(classifier or fitted_logistic(3), **options)
    return quantifier.fit(X_TEST, Y_TEST, strata=strata)


def assert_same(result, expected):
    assert_array_equal(result.index, expected.index)
    for name in ("output_counts", "class_sizes", "error_decomposition", "drift_pvalue"):
        assert_allclose(getattr(result, name), getattr(expected, name), rtol=1e-7, atol=1e-7)
    assert_allclose(result.confidence_intervals(), expected.confidence_intervals(), atol=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "misclassification"},
        {"method": "reclassification"},
        {"classifier": LogisticRegression()},
        {"classifier": LinearSVC()},
        {"strata": np.arange(450) % 2},
    ],
    ids=["probabilistic", "labels", "reclassification", "folds", "margins", "strata"],
)
def test_uneven_and_empty_partitions_give_the_answer_in_memory(options):
    quantifier = fit(**options)
    extras = {"by": MONTHS, "sample_weight": WEIGHTS}
    if "strata" in options:
        extras["strata"] = ROWS // 250  # The last is new to the test set.
    cuts = (77, (300, 0, 300), 600)
    lazy = {name: chunked(extras[name], cut) for name, cut in zip(extras, cuts, strict=False)}
    result, expected = quantifier.quantify(chunked(X), **lazy), quantifier.quantify(X, **extras)
    assert_same(result, expected)
    assert_same(result.total(), expected.total())
    for contrast in (lambda r: r.change(1, 4), lambda r: r.trend()):
        assert_allclose(
            contrast(result).confidence_intervals(), contrast(expected).confidence_intervals()
        )
    assert repr(result) == repr(expected)


def test_columns_may_be_chunked_and_sizes_unknown():
    quantifier, kept = fit(), X[:, 0] > 0
    lazy = da.from_array(X, chunks=(200, 3))[da.from_array(kept, 200)]
    assert np.isnan(lazy.shape[0])
    assert_same(quantifier.quantify(lazy), quantifier.quantify(X[kept]))
    by = chunked(MONTHS, 200)[da.from_array(kept, 200)], chunked(ROWS[kept] % 2, 31)
    assert_same(
        quantifier.quantify(lazy, by=by),
        quantifier.quantify(X[kept], by=(MONTHS[kept], ROWS[kept] % 2)),
    )


@pytest.mark.parametrize(
    "pick",
    [
        lambda frame: frame["season"],
        lambda frame: frame["day"],
        lambda frame: frame.index,
        lambda frame: frame[["site", "season"]],
        lambda frame: [frame["site"], frame["day"]],
        lambda frame: {"where": frame["site"]},
    ],
    ids=["ordered", "dates", "index", "frame", "list", "dict"],
)
def test_keys_keep_their_names_types_and_order(pick):
    seasons = ["spring", "summer", "autumn", "winter"]
    frame = pd.DataFrame(
        {
            "output": np.array(["x", "y", "z"])[X[:, :3].argmax(axis=1)],
            "site": np.where(ROWS < 500, "south", "north"),
            "season": pd.Categorical.from_codes(MONTHS % 3, seasons, ordered=True),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(MONTHS, "D"),
        },
        index=pd.Index(ROWS // 200, name="plot"),
    )
    names = np.array(["x", "y", "z"])
    model = ErrorModel.from_predictions(names[Y_TEST], names[X_TEST[:, :3].argmax(axis=1)])
    outputs, keys = (dd.from_pandas(frame, npartitions=n, sort=False) for n in (10, 3))
    pd.testing.assert_frame_equal(
        model.quantify(outputs["output"], by=pick(keys)).to_frame(),
        model.quantify(frame["output"], by=pick(frame)).to_frame(),
    )


def test_a_partition_of_certain_probabilities_is_not_taken_for_labels():
    X_test, y_test = blobs([200, 200], seed=2)
    scores = fitted_logistic().predict_proba(X_test)[:, 1]
    model = ErrorModel.from_probabilities(y_test, scores, y_pred=scores > 0.4)
    outputs = np.concatenate([[0.0, 1.0], scores])
    assert_same(
        model.quantify(chunked(outputs, (2, 0, 400)), y_pred=chunked(outputs > 0.4, 150)),
        model.quantify(outputs, y_pred=outputs > 0.4),
    )


def test_a_target_without_items_has_sizes_of_zero():
    result = fit().quantify(chunked(X[:0], (0, 0)), by=chunked(MONTHS[:0], (0,)))
    assert result.class_sizes.shape == (0, 3)
    assert_array_equal(result.total().class_sizes, 0)


@pytest.mark.parametrize(("method", "n_passes"), [("probabilistic", 2), ("misclassification", 1)])
def test_each_pass_classifies_each_partition_once(method, n_passes):
    quantifier = fit(Recording().fit(*blobs([50] * 3, seed=3)), method=method)
    calls = quantifier.estimators_[0].calls_
    calls.clear()
    repr(quantifier.quantify(chunked(X, 200), by=chunked(MONTHS)))
    per_partition = [("predict", 200), ("predict_proba", 200)][: 1 + (method == "probabilistic")]
    assert sorted(calls) == sorted(per_partition * 3 * n_passes)


def test_a_result_pickles():
    result = fit().quantify(chunked(X), by=chunked(MONTHS))
    assert_same(pickle.loads(pickle.dumps(result)).total(), result.total())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"audit": chunked(ROWS % 3)}, ValueError, "audit= needs the items in memory"),
        ({"clusters": chunked(ROWS)}, ValueError, "clusters= needs the items in memory"),
        ({"by": MONTHS}, TypeError, "by must be one too"),
        ({"by": "month"}, TypeError, r"such as frame\['name'\]"),
        ({"by": chunked(MONTHS[1:], 100)}, ValueError, "by has 599 entries for 600 items"),
        ({"strata": chunked(MONTHS)}, ValueError, "for the target but not the test set"),
        ({"sample_weight": chunked(-WEIGHTS)}, ValueError, "sample_weight has .* negative"),
        (
            {"by": chunked(np.where(ROWS == 103, np.nan, MONTHS))},
            ValueError,
            "partition 4 .* by has 1 missing .* position 2",
        ),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fit().quantify(chunked(X), **options)


def test_what_needs_the_items_in_memory_says_so():
    quantifier = fit()
    result = quantifier.quantify(chunked(X))
    for ask in (result.item_probabilities, result.suggest_labels):
        with pytest.raises(ValueError, match=r"in memory.*Dask"):
            ask()
    with pytest.raises(TypeError, match="Only the target of quantify"):
        quantifier.predict(chunked(X))
    with pytest.raises(TypeError, match="Only the target of quantify"):
        quantifier.fit(chunked(X_TEST, 100), Y_TEST)


def test_small_dask_tables_keep_their_labels():
    model = ErrorModel.from_predictions(list("aabb"), list("aabb"))
    frame = pd.DataFrame({"output": list("bbba"), "site": list("xxyy")})
    lazy = dd.from_pandas(frame, npartitions=1)
    assert_array_equal(model.quantify_counts(lazy["output"].value_counts()).output_counts, [1, 3])
    assert model.quantify(frame["output"], by=lazy).to_frame().columns[1] == "site"
    probabilities = dd.from_pandas(pd.DataFrame({"b": [0.1, 0.8], "a": [0.9, 0.2]}), npartitions=1)
    with pytest.raises(TypeError, match=r"Call compute\(\)"):
        ErrorModel.from_probabilities(["a", "b"], probabilities)


def test_dask_is_not_imported_until_it_is_used():
    code = "import sys, skbiascorr.evaluation; sys.exit('dask' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_workers_classify_a_shuffled_frame_through_a_pipeline(client):
    addresses = [client.scheduler.address, *client.nthreads()]
    assert [address.rpartition(":")[0] for address in addresses] == ["tcp://127.0.0.1"] * 3
    here = os.getpid()

    class Remote(StandardScaler):
        def transform(self, X):
            assert os.getpid() != here or not getattr(self, "must_be_remote", False)
            return super().transform(X)

    scale = make_column_transformer((Remote(), FEATURES))
    pipeline = make_pipeline(scale, BiasCorrectedQuantifier(LogisticRegression()))
    pipeline.fit(pd.DataFrame(X_TEST, columns=FEATURES), Y_TEST)
    frame = pd.DataFrame(X, columns=FEATURES).assign(month=MONTHS, area=WEIGHTS, key=ROWS % 7)
    expected = quantify(pipeline, frame, by=frame["month"], sample_weight=frame["area"])
    expected_total = expected.total()

    scale.named_transformers_["remote"].must_be_remote = True
    lazy = dd.from_pandas(frame, npartitions=10).shuffle("key")
    result = quantify(pipeline, lazy[FEATURES], by=lazy["month"], sample_weight=lazy["area"])
    assert_same(result, expected)
    assert_same(result.total(), expected_total)


def test_a_worker_reports_missing_labels(client):
    model = ErrorModel.from_predictions(list("aabb"), list("aabb"))
    outputs = dd.from_pandas(pd.Series(["a", "b", "a", None]), npartitions=2)
    with pytest.raises(ValueError, match=r"partition 1 .* 1 missing .* position 1"):
        model.quantify(outputs)


def test_selection_and_evaluation_run_on_the_workers(client):
    class Placed(LogisticRegression):
        def fit(self, X, y):
            self.process_ = os.getpid()
            return super().fit(X, y)

    def run(n_jobs):
        selector = MaxDeterminantSelector(Placed(), {"tol": [1, 1e-4]}, cv=3, n_jobs=n_jobs)
        options = {"protocol": NaturalProtocol(), "cv": 2, "random_state": 0, "n_jobs": n_jobs}
        quantifier = BiasCorrectedQuantifier(Placed(), cv=2)
        table = cross_validate_quantifier(quantifier, X_TEST, Y_TEST, **options)
        return selector.fit(X_TEST, Y_TEST), table

    expected, expected_table = run(1)
    with parallel_config(backend="dask"):
        selector, table = run(-1)
    assert {fold.process_ for fold in selector.estimators_} <= {*client.run(os.getpid).values()}
    assert_allclose(selector.cv_results_["determinant"], expected.cv_results_["determinant"])
    pd.testing.assert_frame_equal(table, expected_table)
