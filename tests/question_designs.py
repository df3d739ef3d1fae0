"""One result for each method and design, with groups keyed by site and night."""

import warnings
from functools import cache

import numpy as np
from simulated_items import audit_column, learn_sites, sites

from skbiascorr import DriftWarning, ErrorModel, quantify_audited

N_SITES, N_NIGHTS, N_ITEMS, N_CLASSES = 3, 4, 150, 4
DESIGNS = [
    "labels",
    "probabilities",
    "same rates",
    "reclassification",
    "shrinkage",
    "strata",
    "clusters",
    "weights",
    "keys",
    "keys, same rates",
    "drift",
    "extra output",
    "audit",
    "pooled audit",
    "paired audit",
    "dask",
]


@cache
def answer(design):
    """The result, and each group's true sizes."""
    rng, n_groups = np.random.default_rng(0), N_SITES * N_NIGHTS
    quirks = {"keys": 0.8, "audit": 0.8, "pooled audit": 0.8}.get(design, 0.0)
    concentration = 1.0 if design == "keys, same rates" else 4.0
    world = {"n_classes": N_CLASSES, "skill": 2.2, "concentration": concentration}
    test = sites(rng, n_groups, 80, quirks=quirks, **world)
    world["skill"] = 1.5 if design == "drift" else 2.2
    target = sites(rng, n_groups, N_ITEMS, quirks=quirks, **world)
    site, night = np.divmod(target.site, N_NIGHTS)
    by = {"site": np.array(list("abc"))[site], "night": night}
    has_scores = design in ("probabilities", "drift", "dask", "keys, same rates")
    kind = "probabilities" if has_scores else "labels"
    outputs, item = target.outputs(kind), np.arange(len(site)) % N_ITEMS
    weights = rng.uniform(1, 3, len(site)) if design == "weights" else np.ones(len(site))
    truth = np.zeros((n_groups, N_CLASSES))
    np.add.at(truth, (target.site, target.classes), weights)

    if "audit" in design:
        options = {"clusters": item} if design == "paired audit" else {}
        labels = audit_column(target.classes, item < 40)
        pool = design != "audit"
        return quantify_audited(outputs, labels, by=by, pool_groups=pool, **options), truth
    of_test, of_target = {
        "same rates": ({}, {"same_error_rates": True}),
        "reclassification": ({"method": "reclassification"}, {}),
        "shrinkage": ({"shrinkage": "auto"}, {}),
        "strata": ({"strata": test.site % 2}, {"strata": item % 2}),
        "clusters": ({"clusters": np.arange(len(test.site)) // 4}, {"clusters": item // 3}),
        "weights": ({}, {"sample_weight": weights}),
    }.get(design, ({}, {}))
    if design.startswith("keys"):
        test_site, test_night = np.divmod(test.site, N_NIGHTS)
        of_test = {"by": {"site": np.array(list("xyz"))[test_site], "night": test_night}}
    model = learn_sites(test, kind, **of_test)
    if design == "extra output":
        said, outputs = (
            np.where(own.probabilities.max(axis=1) < 0.6, N_CLASSES, own.outputs("labels"))
            for own in (test, target)
        )
        model = ErrorModel.from_predictions(test.classes, said, labels=range(N_CLASSES))
    if design == "dask":
        import dask.array as da

        outputs = da.from_array(outputs, (700, -1))
        by = {name: da.from_array(keys, 700) for name, keys in by.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DriftWarning)
        return model.quantify(outputs, by=by, **of_target), truth
