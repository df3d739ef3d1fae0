"""Test sets with keys, and audits that are pooled over groups."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated_items import audit_column, covers, learn_sites, sites, widths

from skbiascorr import ErrorModel, quantify_audited, select_audit

kinds = pytest.mark.parametrize("kind", ["labels", "probabilities"])


def error(sizes, truth):
    return np.abs(sizes - truth).mean()


def first(n_items, items):
    """The first items of each site, which are in random order."""
    return pd.Series(items.site).groupby(items.site).cumcount().to_numpy() < n_items


@kinds
@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
def test_new_sites_beat_the_raw_count_and_the_inversion_and_are_covered(kind):
    items = sites(np.random.default_rng(0), 230, 300, bias=1.5)
    test, target = items.take((items.site < 30) & first(100, items)), items.take(items.site >= 30)
    result = learn_sites(test, kind, by=test.site).quantify(target.outputs(kind), by=target.site)
    inverted = learn_sites(test, kind, method="misclassification").quantify(
        target.outputs(kind), by=target.site
    )
    ours = error(result.class_sizes, target.sizes)
    assert ours < 0.9 * error(result.output_counts, target.sizes)
    assert ours < 0.8 * error(inverted.class_sizes, target.sizes)
    assert 0.92 < covers(result.confidence_intervals(), target.sizes).mean() < 0.995
    assert "mixed model. Test set: 3,000 items in 30 groups" in repr(result)


@kinds
def test_a_site_with_labels_of_its_own_is_known_better_than_a_new_one(kind):
    items = sites(np.random.default_rng(0), 150, 250)
    test, target = items.take(first(100, items)), items.take(~first(100, items))
    model = learn_sites(test, kind, by=test.site)
    known = model.quantify(target.outputs(kind), by=target.site)
    new = model.quantify(target.outputs(kind), by=target.site + 100)
    assert error(known.class_sizes, target.sizes) < 0.7 * error(new.class_sizes, target.sizes)
    assert widths(known).mean() < 0.7 * widths(new).mean()
    assert covers(known.confidence_intervals(), target.sizes).mean() > 0.92


@kinds
@pytest.mark.filterwarnings("ignore::skbiascorr.DriftWarning")
def test_keys_cost_little_where_only_the_class_mix_changes(kind):
    rng, found = np.random.default_rng(0), []
    for _ in range(24):
        items = sites(rng, 50, 300, quirks=0, concentration=0.7)
        test = items.take((items.site < 20) & first(100, items))
        model, target = learn_sites(test, kind, by=test.site), items.take(items.site >= 20)
        for declared in (False, True):
            result = model.quantify(target.outputs(kind), by=target.site, same_error_rates=declared)
            found.append([error(result.class_sizes, target.sizes), widths(result).mean()])
    keyed, plain = np.reshape(found, (-1, 2, 2)).mean(axis=0)
    assert (keyed < 1.15 * plain).all()


def test_keys_on_few_labels_do_not_rule_out_a_change_of_mix():
    """Two labels of a class cannot show that the classifier finds most of it."""
    classes = np.repeat([0, 1], [50, 2])
    model = ErrorModel.from_predictions(classes, classes, by=np.arange(52) % 12)
    outputs, by = np.repeat([0, 1], [650, 350]), np.full(1000, 99)
    keyed, plain = (model.quantify(outputs, by=by, same_error_rates=same) for same in (False, True))
    assert covers(keyed.confidence_intervals()[..., None, :], plain.confidence_intervals()).all()


@kinds
def test_a_pooled_audit_is_more_accurate_and_narrower_than_each_group_alone(kind):
    items = sites(np.random.default_rng(0), 150, 200)
    outputs = items.outputs(kind)
    audit = audit_column(items.classes, select_audit(outputs, 8, by=items.site, random_state=0))
    pooled = quantify_audited(outputs, audit, by=items.site)
    alone = quantify_audited(outputs, audit, by=items.site, pool_groups=False)
    assert error(pooled.class_sizes, items.sizes) < 0.7 * error(alone.class_sizes, items.sizes)
    assert widths(pooled).mean() < 0.6 * widths(alone).mean()
    assert covers(pooled.confidence_intervals(), items.sizes).mean() > 0.92
    assert_allclose(pooled.total().confidence_intervals(), alone.total().confidence_intervals())


@pytest.mark.parametrize("design", ["audit", "keys"])
def test_a_change_is_not_flattened_where_the_bias_follows_it(design):
    """The classifier's outputs are alike in both groups, and the truth is not."""
    rng, found = np.random.default_rng(0), []
    group = np.repeat([0, 1], 600)
    for _ in range(150):
        outputs = rng.integers(2, size=1200)
        classes = (rng.random(1200) < 0.1 + 0.5 * outputs + 0.25 * group).astype(int)
        labelled = np.arange(1200) % 600 < 60
        counted = np.ones(1200, bool) if design == "audit" else ~labelled
        if design == "audit":
            result = quantify_audited(outputs, audit_column(classes, labelled), by=group)
        else:
            test = classes[labelled], outputs[labelled]
            model = ErrorModel.from_predictions(*test, by=group[labelled])
            result = model.quantify(outputs[counted], by=group[counted])
        truth = np.diff(np.bincount(group[counted], classes[counted]))[0]
        change = result.change(0, 1)
        found.append([change.estimate[1] / truth, covers(change.confidence_intervals()[1], truth)])
    recovered, coverage = np.mean(found, axis=0)
    assert recovered == pytest.approx(1, abs=0.1)
    assert coverage > 0.9


def test_an_odd_group_follows_its_own_labels():
    rng, covered = np.random.default_rng(0), []
    group = np.repeat(np.arange(20), 200)
    for _ in range(40):
        classes = (rng.random(4000) < 0.25).astype(int)
        outputs = np.where(rng.random(4000) < np.where(group, 0.05, 0.8), 1 - classes, classes)
        audit = audit_column(classes, np.arange(4000) % 200 < 25)
        limits = quantify_audited(outputs, audit, by=group)[0].confidence_intervals()
        covered.append(covers(limits[1], classes[:200].sum()))
    assert np.mean(covered) >= 0.85


def every_result(kind, **options):
    items = sites(np.random.default_rng(1), 8, 120)
    test, outputs = items.take((items.site < 5) & first(40, items)), items.outputs(kind)
    of_test = {"strata": np.arange(200) % 2} if "strata" in options else {}
    model = learn_sites(test, kind, by=test.site, **of_test)
    keyed = model.quantify(outputs, by=items.site, **options)
    audit = audit_column(items.classes, first(6, items) & (items.site > 0))
    audited = model.quantify(outputs, by=items.site, audit=audit, **options)
    return items, [keyed, keyed.total(), model.quantify(outputs, **options), audited]


@kinds
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sample_weight": np.random.default_rng(0).lognormal(size=960)},
        {"strata": np.arange(960) % 3},
        {"clusters": np.arange(960) // 4},
    ],
    ids=lambda options: "".join(options),
)
def test_everything_that_a_result_offers_agrees(kind, options):
    items, results = every_result(kind, **options)
    weights = options.get("sample_weight", np.ones(960))
    for result in results:
        cells = result.error_decomposition
        assert_allclose(cells.sum(axis=-1), result.class_sizes)
        assert_allclose(cells.sum(axis=-2), result.output_counts)
        for of in ("class_sizes", "error_decomposition", "error_rates"):
            sample = result.confidence_intervals(of=of)
            assert covers(sample, getattr(result, of)).all()
        assert (widths(result, scope="population") >= 0.95 * widths(result)).all()
        totals = result.class_sizes.reshape(-1, 3)
        suggested = np.bincount(result.suggest_labels().labels, weights)
        assert_allclose(suggested, totals.sum(axis=0), atol=9 * len(totals) * weights.max() / 3)
        assert_allclose(pickle.loads(pickle.dumps(result)).class_sizes, result.class_sizes)
    for result in results[0], results[3]:
        expected = pd.DataFrame(result.item_probabilities() * weights[:, None])
        assert_allclose(expected.groupby(items.site).sum(), result.class_sizes)
        assert np.isfinite(result.trend(of="proportions").confidence_intervals()).all()


@kinds
def test_the_total_of_keyed_groups_covers(kind):
    rng, covered = np.random.default_rng(0), []
    for _ in range(30):
        items = sites(rng, 20, 100)
        test, target = (
            items.take((items.site < 12) & first(40, items)),
            items.take(~first(40, items)),
        )
        model = learn_sites(test, kind, by=test.site)
        total = model.quantify(target.outputs(kind), by=target.site).total()
        covered.append(covers(total.confidence_intervals(), target.sizes.sum(axis=0)))
        assert (widths(total) < 0.25 * len(target.site)).all()
    assert np.mean(covered) > 0.88


def test_counts_give_what_their_items_do():
    items = sites(np.random.default_rng(0), 12, 100)
    test, names = items.take(items.site < 8), np.array(list("abcdefghijkl"))
    model, outputs = learn_sites(test, "labels", by=names[test.site]), items.outputs("labels")
    from_counts = model.quantify_counts(pd.crosstab(names[items.site], outputs))
    from_items = model.quantify(outputs, by=names[items.site])
    assert_allclose(from_counts.confidence_intervals(), from_items.confidence_intervals())


@kinds
def test_clusters_that_are_the_groups_mean_the_same_as_keys(kind):
    items = sites(np.random.default_rng(0), 12, 100)
    test, outputs = items.take(items.site < 8), items.outputs(kind)
    keyed = learn_sites(test, kind, by=test.site).quantify(outputs, by=items.site)
    model = learn_sites(test, kind, clusters=test.site)
    clustered = model.quantify(outputs, by=items.site, clusters=items.site.astype(str))
    assert_allclose(clustered.confidence_intervals(), keyed.confidence_intervals())


def test_the_scale_of_weights_and_the_names_of_groups_change_nothing():
    items = sites(np.random.default_rng(0), 12, 100)
    test, outputs = items.take(items.site < 8), items.probabilities
    plain = learn_sites(test, "probabilities", by=test.site).quantify(outputs, by=items.site)
    model = learn_sites(test, "probabilities", by=-test.site, sample_weight=np.full(800, 7.0))
    scaled = model.quantify(outputs, by=-items.site, sample_weight=np.full(1200, 0.1))
    assert_allclose(
        10 * scaled.confidence_intervals()[::-1], plain.confidence_intervals(), atol=1e-6
    )


def test_dates_match_however_they_are_spelt():
    items = sites(np.random.default_rng(0), 6, 100)
    days = np.datetime64("2025-03-01") + items.site.astype("m8[D]")
    model, outputs = learn_sites(items, "labels", by=days), items.outputs("labels")
    expected = learn_sites(items, "labels", by=items.site).quantify(outputs, by=items.site)
    for keys in (days, pd.Series(days), [day.item() for day in days], days.astype(str)):
        assert_allclose(model.quantify(outputs, by=keys).class_sizes, expected.class_sizes)


def test_a_key_that_differs_only_in_spelling_is_refused():
    model = ErrorModel.from_predictions([0, 1, 0, 1], [0, 1, 1, 1], by=["Reef"] * 2 + ["Bay"] * 2)
    with pytest.raises(ValueError, match="'reef ' where the test set has 'Reef'"):
        model.quantify([0, 1], by=["reef ", "Bay"])


def test_a_test_set_with_quotas_of_each_class_says_nothing_of_its_groups_mixes():
    rng = np.random.default_rng(0)
    classes, site = np.tile([0, 1], 500), np.arange(1000) // 100
    outputs = np.where(rng.random(1000) < 0.15, 1 - classes, classes)
    counts = pd.DataFrame([[800, 200], [300, 700]])
    keyed = ErrorModel.from_predictions(classes, outputs, by=site).quantify_counts(counts)
    plain = ErrorModel.from_predictions(classes, outputs).quantify_counts(counts)
    assert_allclose(keyed.confidence_intervals(), plain.confidence_intervals())
    assert "drawn by quota" in repr(keyed)


@pytest.mark.parametrize("method", ["fieller", "bootstrap", "simulation"])
def test_the_papers_intervals_refuse_keys_unless_the_rates_are_declared_the_same(method):
    items = sites(np.random.default_rng(0), 6, 100, n_classes=2)
    model, outputs = learn_sites(items, "labels", by=items.site), items.outputs("labels")
    with pytest.raises(ValueError, match="does not allow for a test set with by="):
        model.quantify(outputs).confidence_intervals(method=method)
    declared = model.quantify(outputs, same_error_rates=True)
    assert covers(declared.confidence_intervals(method=method), items.sizes.sum(axis=0)).all()
