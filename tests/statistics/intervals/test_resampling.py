"""`method="bootstrap"` and `"simulation"`, against the closed form and simulated truths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from skbiascorr import ErrorModel

MIX = np.array([0.7, 0.3])
RATES = np.array([[0.85, 0.15], [0.25, 0.75]])
RATES_WITH_UNSURE = np.array([[0.7, 0.1, 0.2], [0.2, 0.5, 0.3]])
QUANTITIES = ("class_sizes", "error_decomposition", "error_rates")

methods = pytest.mark.parametrize("method", ["bootstrap", "simulation"])
# Repeated experiments meet the drift test's false alarms, and an unseen output is drift.
may_warn_of_drift = pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
scopes = pytest.mark.parametrize("scope", ["sample", "population"])


def from_matrix(matrix, test_set="separate", **options):
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set=test_set, **options)


def draw_cells(rng, n_items, rates):
    return rng.multinomial(n_items, (MIX[:, None] * rates).ravel()).reshape(rates.shape)


# An experiment returns a result, the target's true cells, and the population's error rates.


def labels(rng, n_items, rates=RATES):
    cells = draw_cells(rng, n_items, rates)
    model = from_matrix(rng.multinomial(n_items // 2, rates))
    return model.quantify_counts(cells.sum(axis=0)), cells, rates


def unsure(rng, n_items):
    return labels(rng, n_items, RATES_WITH_UNSURE)


def probabilities(rng, n_items):
    def classify(classes):
        return norm.cdf(rng.normal(2 * classes - 1))

    tested, classes = np.arange(n_items // 4) % 2, rng.choice(2, n_items, p=MIX)
    model, scores = ErrorModel.from_probabilities(tested, classify(tested)), classify(classes)
    cells = np.bincount(2 * classes + (scores > 0.5)).reshape(2, 2)
    return model.quantify(scores), cells, norm.cdf([[1, -1], [-1, 1]])


def reclassified_apart(rng, n_items):
    cells = draw_cells(rng, n_items, RATES)
    model = from_matrix(draw_cells(rng, n_items, RATES), method="reclassification")
    return model.quantify_counts(cells.sum(axis=0)), cells, RATES


def reclassified_within(rng, n_items):
    labelled = draw_cells(rng, n_items // 2, RATES)
    cells = labelled + draw_cells(rng, n_items // 2, RATES)
    return from_matrix(labelled, "from_target").quantify_counts(cells.sum(axis=0)), cells, RATES


EXPERIMENTS = [labels, unsure, probabilities, reclassified_apart, reclassified_within]
experiments = pytest.mark.parametrize("experiment", EXPERIMENTS)


def truths(experiment, cells, rates, scope):
    if scope == "population":
        cells = cells.sum() * MIX[:, None] * rates
    axis = 0 if experiment in (reclassified_apart, reclassified_within) else 1
    values = cells.sum(axis=1), cells, cells / cells.sum(axis=axis, keepdims=True)
    return dict(zip(QUANTITIES, values, strict=True))


@experiments
@scopes
@methods
@may_warn_of_drift
def test_widths_match_the_errors_of_repeated_experiments(experiment, scope, method, repeats):
    results, errors = repeats(experiment)
    for of in QUANTITIES:
        intervals = [
            result.confidence_intervals(of=of, scope=scope, method=method, random_state=0)
            for result in results[:3]
        ]
        spread = np.diff(intervals).mean(axis=0)[..., 0] / (2 * 1.96)
        observed = np.sqrt(np.mean(np.square(errors[scope, of]), axis=0))
        # The errors' own spread is known to about 5%.
        if of == "error_decomposition" and experiment in (unsure, probabilities):
            # These cells are also fitted to the output counts, which the draws do not use.
            assert (spread > 0.8 * observed).all()
            assert (spread < 2 * observed).all()
        else:
            assert_allclose(spread, observed, rtol=0.2)


@pytest.fixture(scope="module")
def repeats():
    """Results of one experiment run many times, and their errors by scope and quantity."""
    done = {}

    def run(experiment):
        if experiment not in done:
            rng, results, errors = np.random.default_rng(0), [], {}
            for _ in range(200):
                result, cells, rates = experiment(rng, 2000)
                results.append(result)
                for scope in ("sample", "population"):
                    for of, truth in truths(experiment, cells, rates, scope).items():
                        errors.setdefault((scope, of), []).append(getattr(result, of) - truth)
            done[experiment] = results, errors
        return done[experiment]

    return run


@pytest.mark.parametrize("experiment", [e for e in EXPERIMENTS if e is not probabilities])
@scopes
@methods
def test_sizes_agree_with_the_closed_form_at_large_counts(experiment, scope, method):
    result = experiment(np.random.default_rng(0), 1_000_000)[0]
    closed = result.confidence_intervals(scope=scope)
    drawn = result.confidence_intervals(scope=scope, method=method, random_state=0)
    assert (np.abs(drawn - closed) < 0.07 * np.diff(closed)).all()


@pytest.mark.parametrize("of", ["error_decomposition", "error_rates"])
@pytest.mark.parametrize("experiment", [labels, reclassified_apart, reclassified_within])
@methods
def test_cells_and_rates_agree_with_the_closed_form_at_large_counts(experiment, of, method):
    result = experiment(np.random.default_rng(0), 1_000_000)[0]
    closed = result.confidence_intervals(of=of)
    drawn = result.confidence_intervals(of=of, method=method, random_state=0)
    assert (np.abs(drawn - closed) < 0.07 * np.diff(closed)).all()


@methods
@may_warn_of_drift
def test_intervals_of_a_rare_class_cover_at_their_level(method):
    rng, sizes, covered = np.random.default_rng(0), [30, 970], 0
    for _ in range(200):
        counts = rng.multinomial(sizes, RATES).sum(axis=0)
        result = from_matrix(rng.multinomial(300, RATES)).quantify_counts(counts)
        low, high = result.confidence_intervals(
            method=method, confidence_level=0.8, random_state=rng
        )[0]
        covered += low <= sizes[0] <= high
    assert 0.71 < covered / 200 < 0.89


@methods
def test_an_absent_class_does_not_widen_the_others(method):
    result = from_matrix(700 * np.eye(3, dtype=int) + 100).quantify_counts([450, 450, 100])
    drawn = result.confidence_intervals(method=method, random_state=0)
    assert_allclose(drawn, result.confidence_intervals(), atol=8)


@methods
@may_warn_of_drift
def test_items_of_an_output_that_the_test_set_lacks_stay_in_their_class(method):
    model = from_matrix([[8000, 0, 2000], [1000, 0, 9000]], method="misclassification")
    result = model.quantify_counts([3000, 500, 6500])
    drawn = result.confidence_intervals(method=method, random_state=0)
    assert_allclose(drawn.mean(axis=1), result.class_sizes, atol=20)


@methods
def test_reclassified_items_of_an_unlabelled_output_may_be_of_any_class(method):
    model = from_matrix([[80, 10, 0], [10, 90, 0], [5, 5, 0]], "from_target")
    cells = model.quantify_counts([300, 500, 200]).confidence_intervals(
        of="error_decomposition", method=method, random_state=0
    )
    assert cells[:, 2].tolist() == [[0, 200]] * 3


@methods
def test_labelled_items_of_the_target_are_never_doubted(method):
    matrix = [[81, 1], [9, 9]]
    cells = (
        from_matrix(matrix, "from_target")
        .quantify_counts([95, 12])
        .confidence_intervals(of="error_decomposition", method=method, random_state=0)
    )
    assert (cells[..., 0] > np.array(matrix) - 1e-9).all()


@pytest.mark.parametrize("reclassify", [False, True])
@scopes
@methods
def test_each_group_gets_what_it_would_get_alone(reclassify, scope, method):
    model = from_matrix([[85, 15], [25, 75]], method="reclassification" if reclassify else "auto")
    table, options = [[600, 400], [0, 0], [30, 20]], {"scope": scope, "method": method}
    alone = [
        model.quantify_counts(c).confidence_intervals(random_state=1, **options) for c in table
    ]
    together = model.quantify_counts(table).confidence_intervals(random_state=1, **options)
    assert_allclose(together, alone)
    assert not together[1].any()


@methods
def test_the_seed_alone_decides_the_draws(method):
    result = labels(np.random.default_rng(0), 1000)[0]
    first, again, other = (
        result.confidence_intervals(method=method, random_state=seed) for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("test_set", ["separate", "from_target"])
@methods
def test_item_size_only_changes_the_unit(test_set, method):
    model = from_matrix([[85, 15], [25, 75]], test_set)
    items, areas = (
        model.quantify_counts([600, 400], item_size=size).confidence_intervals(
            method=method, random_state=0
        )
        for size in (1, 0.25)
    )
    assert_allclose(areas, 0.25 * items)
