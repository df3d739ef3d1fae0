import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from skbiascorr import ErrorModel

pytestmark = pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")

RATES = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.02, 0.08, 0.9]])


def model_of(matrix, test_set="separate", **options):
    return ErrorModel.from_confusion_matrix(matrix, rows="true", test_set=test_set, **options)


def holds(intervals, truth):
    return (intervals[..., 0] <= truth) & (truth <= intervals[..., 1])


@pytest.mark.parametrize("scope", ["sample", "population"])
def test_sizes_cells_and_rates_cover_at_the_level_asked_for(scope):
    # At 80%, intervals that are too wide show as clearly as ones that are too narrow.
    rng = np.random.default_rng(0)
    mix, covered = np.array([0.5, 0.2, 0.3]), {}
    for _ in range(250):
        cells = rng.multinomial(rng.multinomial(4000, mix, 8), RATES)
        result = model_of(rng.multinomial(3000, RATES)).quantify_counts(
            cells.sum(axis=1), same_error_rates=True
        )
        if scope == "population":
            cells = 4000 * mix[:, None] * RATES
        sizes = cells.sum(axis=-1)
        truths = {"class_sizes": sizes, "error_decomposition": cells}
        for of, truth in (truths | {"error_rates": cells / sizes[..., None]}).items():
            intervals = result.confidence_intervals(of=of, scope=scope, confidence_level=0.8)
            covered.setdefault(of, []).append(holds(intervals, truth))
    for of, hits in covered.items():
        assert 0.77 < np.mean(hits) < 0.87, of


def test_errors_that_the_test_set_lacks_are_allowed_for():
    rng = np.random.default_rng(0)
    rates, sizes = np.array([[0.99, 0.01], [0.01, 0.99]]), [9000, 1000]
    results = [
        model_of(rng.multinomial(100, rates)).quantify_counts(rng.multinomial(sizes, rates).sum(0))
        for _ in range(200)
    ]

    def coverage(method):
        return np.mean([holds(each.confidence_intervals(method=method), sizes) for each in results])

    assert coverage("fieller") < 0.8
    assert coverage("sample_to_sample") > 0.95


def test_a_tiny_target_with_look_alike_classes_is_covered():
    rng = np.random.default_rng(0)
    matrix, sizes = np.array([[950, 20, 30], [30, 380, 590], [150, 100, 750]]), [6, 2, 2]
    counts = rng.multinomial(sizes, matrix / 1000, (2000, 3)).sum(axis=1)
    intervals = model_of(matrix).quantify_counts(counts).confidence_intervals()
    assert holds(intervals, sizes).mean(axis=0).min() > 0.93


def test_a_perfect_test_set_and_no_positives_still_leave_room():
    low, high = model_of([[50, 0], [0, 50]]).quantify_counts([50, 0]).confidence_intervals()[1]
    assert low == 0
    assert high > 0.5


def test_large_counts_give_the_papers_intervals():
    result = model_of([[90_000, 10_000], [20_000, 80_000]]).quantify_counts([600_000, 400_000])
    for scope in ("sample", "population"):
        ours = result.confidence_intervals(scope=scope)
        papers = result.confidence_intervals(scope=scope, method="fieller")
        assert_allclose(ours.mean(axis=1), papers.mean(axis=1), atol=3)  # ours allow for skew
        assert_allclose(np.diff(ours), np.diff(papers), atol=1.5)  # and for half an item


@pytest.mark.parametrize("test_set", ["separate", "from_target"])
def test_standard_errors_of_reclassification_match_a_simulation(test_set):
    rng = np.random.default_rng(0)
    splits, counts, labelled = RATES, np.array([600, 300, 300]), np.array([150, 100, 200])
    errors, standard_errors = [], []
    for _ in range(400):
        test = rng.multinomial(labelled, splits)
        if test_set == "separate":
            truth = rng.multinomial(counts, splits)
        else:
            truth = test + rng.multinomial(counts - labelled, splits)
        result = model_of(test.T, test_set, method="reclassification").quantify_counts(counts)
        errors.append(result.class_sizes - truth.sum(axis=0))
        standard_errors.append(result.standard_errors)
    assert_allclose(np.mean(standard_errors, axis=0), np.std(errors, axis=0), rtol=0.1)


def test_badly_calibrated_probabilities_give_unbiased_sizes_that_are_covered():
    rng = np.random.default_rng(0)

    def classify(sizes):
        y = np.repeat(np.arange(3), sizes)
        logits = 1.5 * np.eye(3)[y] + rng.normal(size=(len(y), 3))
        return y, softmax(logits**3 + [2, 0, -1], axis=1)

    sizes, errors, hits = np.array([100, 300, 1600]), [], []
    for _ in range(120):
        result = ErrorModel.from_probabilities(*classify([400, 200, 100])).quantify(
            classify(sizes)[1]
        )
        errors.append(result.unconstrained_class_sizes - sizes)
        hits.append(holds(result.confidence_intervals(), sizes))
    assert (np.abs(np.mean(errors, axis=0)) < 0.35 * np.std(errors, axis=0)).all()
    assert np.mean(hits) > 0.92


def test_a_common_class_with_few_test_items_and_coarse_scores_is_covered():
    rng = np.random.default_rng(0)
    votes = np.array([[0.8, 0.14, 0.04, 0.015, 0.004, 0.001], [0.3, 0.27, 0.2, 0.13, 0.07, 0.03]])

    def classify(sizes):  # as five nearest neighbours do, when they were trained on a rare class
        scores = [rng.choice(6, size, p=own) / 5 for size, own in zip(sizes, votes, strict=True)]
        return np.repeat([0, 1], sizes), np.concatenate(scores)

    hits = []
    for _ in range(600):
        model = ErrorModel.from_probabilities(*classify([280, 20]))
        hits.append(holds(model.quantify(classify([1000, 1000])[1]).confidence_intervals(), 1000))
    assert np.mean(hits) > 0.94


def test_item_size_scales_sizes_and_intervals():
    model = model_of(200 * RATES)
    items, area = (
        model.quantify_counts([50, 20, 9]),
        model.quantify_counts([50, 20, 9], item_size=0.09),
    )
    for of in ("class_sizes", "error_decomposition"):
        for scope in ("sample", "population"):
            expected = 0.09 * items.confidence_intervals(of=of, scope=scope)
            assert_allclose(area.confidence_intervals(of=of, scope=scope), expected, atol=1e-6)
