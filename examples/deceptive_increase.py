"""Did the rare fish really increase, or is it only mistaken for one that did?

    python examples/deceptive_increase.py [PICTURE.png]

A reef camera's classifier counts fish for a year. The data is simulated, so the truth is known:
damselfish triple, and the other two species hold steady. It needs matplotlib.
"""

import sys

import numpy as np

from skbiascorr import ErrorModel
from skbiascorr.plot import ClassSizeDisplay

rng = np.random.default_rng(1)
species = np.array(["damselfish", "chromis", "wrasse"])
# How often the classifier gives each name (columns) to each species (rows).
hidden_rates = np.array([[0.82, 0.16, 0.02], [0.08, 0.88, 0.04], [0.03, 0.03, 0.94]])


def classify(fish):
    """Stand in for the classifier, given each fish's position in `species`."""
    return species[rng.multinomial(1, hidden_rates[fish]).argmax(axis=1)]


# Once, 1,000 fish of each species are identified, to learn what the classifier gets wrong.
identified = np.repeat([0, 1, 2], 1000)
model = ErrorModel.from_predictions(species[identified], classify(identified), labels=species)

# Then the camera runs, and nobody checks its fish. Its view and its error rates stay as they were.
months = np.arange("2025-01", "2026-01", dtype="datetime64[M]")
true_sizes = np.linspace([1500, 400, 700], [4500, 400, 700], len(months)).astype(int)
fish = np.concatenate([np.repeat([0, 1, 2], sizes) for sizes in true_sizes])
month = np.repeat(months, true_sizes.sum(axis=1))
result = model.quantify(classify(fish), by=month, same_error_rates=True)

first, last = result.output_counts[[0, -1], 1]
print(f"The raw count of chromis rises from {first:,.0f} to {last:,.0f}.")
mistaken = result[months[-1]].error_decomposition[0, 1]
print(f"But about {mistaken:,.0f} of December's chromis are damselfish. Corrected:\n")
print(result.change(months[0], months[-1]), end="\n\n")
print(result.trend())

display = ClassSizeDisplay.from_result(result, classes=["damselfish", "chromis"])
for ax, sizes in zip(display.ax_, true_sizes.T[:2], strict=True):
    (truth,) = ax.plot(months, sizes, ":", color="black", label="True")
display.ax_[0].legend(handles=[truth], frameon=False)
display.ax_[0].set_ylabel("Fish a month")
display.figure_.set_size_inches(8, 3.6)
display.figure_.suptitle("Chromis only seem to increase (simulated data)")
if len(sys.argv) > 1:
    display.figure_.savefig(sys.argv[1])
