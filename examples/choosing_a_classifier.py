"""Which classifier, and which threshold, give the best counts?

A factory wants to count its faulty parts, which are 10% of its labelled ones. Accuracy rewards
overlooking so rare a class, and counting does not. The data is simulated. It needs pandas.
"""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector
from skbiascorr.evaluation import cross_validate_quantifier

X, y = make_classification(
    24_000, n_features=8, n_informative=5, weights=[0.9], class_sep=0.8, flip_y=0, random_state=0
)
X_labelled, y_labelled, X_later, y_later = X[:4000], y[:4000], X[4000:], y[4000:]

# 1. The classifier. Correction divides by the determinant of the error rates, so larger is better.
candidates = {
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    "naive Bayes": GaussianNB(),
    "decision tree": DecisionTreeClassifier(max_depth=6, random_state=0),
    "nearest neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(15)),
}
selector = MaxDeterminantSelector(list(candidates.values())).fit(X_labelled, y_labelled)
scores = selector.cv_results_
print("classifier            accuracy   determinant")
for name, accuracy, determinant in zip(
    candidates, scores["accuracy"], scores["determinant"], strict=True
):
    print(f"{name:20} {accuracy:9.3f} {determinant:13.3f}")
result = selector.quantify(X_later)
low, high = result.confidence_intervals()[1]
print(
    f"\nWith {list(candidates)[selector.best_index_]}, the later parts hold "
    f"{result.class_sizes[1]:,.0f} faulty ones (95% interval {low:,.0f} to "
    f"{high:,.0f}). The truth is {y_later.sum():,}.\n"
)

# 2. The threshold, where the line records only pass or fail. Section VI-D of the paper
# (Beauxis-Aussalet and Hardman 2017) suggests one at which the two error rates are about equal.
thresholds = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5]
inspector = FixedThresholdClassifier(candidates["logistic regression"])
selector = MaxDeterminantSelector(inspector, {"threshold": thresholds}, method="misclassification")
scores = selector.fit(X_labelled, y_labelled).cv_results_

# The last column checks the choice, on batches of later parts with every share of faults.
print("threshold   false alarms   misses   accuracy   determinant   mean error in 500 parts")
for row, threshold in enumerate(thresholds):
    quantifier = BiasCorrectedQuantifier(
        inspector.set_params(threshold=threshold), method="misclassification"
    )
    rates = quantifier.fit(X_labelled, y_labelled).error_rates_
    trials = cross_validate_quantifier(quantifier, X_later, y_later, cv=3, random_state=0)
    print(
        f"{threshold:9.2f} {rates[0, 1]:14.0%} {rates[1, 0]:8.0%} {scores['accuracy'][row]:10.3f} "
        f"{scores['determinant'][row]:13.3f} {trials['error'].abs().mean():25.1f}"
    )
print(
    f"\nAccuracy would choose {thresholds[np.argmax(scores['accuracy'])]}, and the determinant "
    f"chooses {selector.best_params_['threshold']}."
)
