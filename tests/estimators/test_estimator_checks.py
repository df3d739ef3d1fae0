from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector

# Newton's method converges in a few steps on the checks' unscaled data.
CLASSIFIER = LogisticRegression(solver="newton-cg")


@parametrize_with_checks(
    [
        BiasCorrectedQuantifier(CLASSIFIER),
        MaxDeterminantSelector(CLASSIFIER, {"fit_intercept": [False, True]}, cv=2),
    ]
)
def test_follows_scikit_learn_conventions(estimator, check):
    check(estimator)
