import numpy as np
import pytest

from skbiascorr._statistics.groups.variation import shown_correlation
from skbiascorr._statistics.samples import LabelledSample


def keyed(rng, correlation, n_groups=300):
    """Beta-distributed error rates with a mean of 0.2, in groups with very different mixes."""
    keys = np.repeat(np.arange(n_groups), 80)
    classes = (rng.random(len(keys)) < rng.random(n_groups)[keys]).astype(int)
    strength = 1 / correlation - 1
    rates = rng.beta(0.2 * strength, 0.8 * strength, (n_groups, 2))
    outputs = classes ^ (rng.random(len(keys)) < rates[keys, classes])
    return LabelledSample((2, 2), classes, outputs, np.ones(len(keys)), keys=keys)


@pytest.mark.parametrize("correlation", [1e-9, 0.03, 0.1])
def test_it_finds_the_correlation_of_a_beta_binomial(correlation):
    rng = np.random.default_rng(0)
    found = np.mean([shown_correlation(keyed(rng, correlation)) for _ in range(10)])
    assert found == pytest.approx(correlation, rel=0.15, abs=0.001)
