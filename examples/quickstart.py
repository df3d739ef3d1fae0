"""Count handwritten digits with a classifier that often confuses them.

The images are real, and ship with scikit-learn. The classifier learns from all ten digits in equal
numbers, and then meets a batch that is mostly 2s, 3s and 4s.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from skbiascorr import BiasCorrectedQuantifier

X, y = load_digits(return_X_y=True)
X_labelled, X_rest, y_labelled, y_rest = train_test_split(
    X, y, test_size=0.5, stratify=y, random_state=0
)
X_train, X_test, y_train, y_test = train_test_split(
    X_labelled, y_labelled, train_size=200, stratify=y_labelled, random_state=0
)
in_batch = np.isin(y_rest, [2, 3, 4]) | (np.random.default_rng(0).random(len(y_rest)) < 0.2)
X_batch, true_sizes = X_rest[in_batch], np.bincount(y_rest[in_batch])

classifier = GaussianNB().fit(X_train, y_train)

# Learn the classifier's errors from items it was not trained on, then correct its counts.
quantifier = BiasCorrectedQuantifier(classifier).fit(X_test, y_test)
result = quantifier.quantify(X_batch)
intervals = result.confidence_intervals()

print("digit   raw   corrected   95% interval   true")
for digit, raw, size, (low, high), true in zip(
    result.classes, result.output_counts, result.class_sizes, intervals, true_sizes, strict=True
):
    print(f"{digit:5} {raw:5.0f} {size:11.0f} {low:7.0f} to {high:3.0f} {true:6}")

raw_error = np.abs(result.output_counts - true_sizes).mean()
corrected_error = np.abs(result.class_sizes - true_sizes).mean()
n_held = np.sum((intervals[:, 0] <= true_sizes) & (true_sizes <= intervals[:, 1]))
print(f"\nMean error: {raw_error:.1f} images raw, {corrected_error:.1f} corrected.")
print(f"{n_held} of the {len(intervals)} intervals hold the true count.")
