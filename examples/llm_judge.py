"""How often do two systems pass, when the judge is a lenient language model?

Only counts are needed: the judge's verdicts on each system, and its verdicts on some answers whose
true grade is known. The counts here are invented. It needs pandas.
"""

import pandas as pd

from skbiascorr import ErrorModel

# On 600 answers of known grade, the judge passed nearly all good ones, and 30% of the bad ones.
checked = pd.DataFrame(
    {"pass": [285, 90], "fail": [15, 210]},
    index=["pass", "fail"],  # the true grade
)
judge = ErrorModel.from_confusion_matrix(checked, rows="true", test_set="separate")

verdicts = pd.DataFrame({"pass": [1340, 1460], "fail": [660, 540]}, index=["old", "new"])
result = judge.quantify_counts(verdicts)

# The question is about the systems, not these 2,000 prompts, so the scope is the population.
passing = list(result.classes).index("pass")
for system in ["old", "new"]:
    own = result[system]
    judged = own.output_counts[passing] / own.output_counts.sum()
    low, high = own.confidence_intervals(of="proportions", scope="population")[passing]
    print(
        f"The judge passes {judged:.1%} of the {system} system's answers. Corrected, "
        f"{own.proportions[passing]:.1%} pass (95% interval {low:.1%} to {high:.1%})."
    )

# Those intervals overlap. But both rest on the same checked answers, whose noise mostly cancels.
gain = result.change("old", "new", of="proportions", scope="population")
low, high = 100 * gain.confidence_intervals()[passing]
print(
    f"\nThe new system gains {100 * gain.estimate[passing]:.1f} points "
    f"(95% interval {low:.1f} to {high:.1f}, p = {gain.pvalues[passing]:.4f})."
)
print(
    "This assumes that the judge errs alike on both systems. If it may favour one's style,\n"
    "grade a random sample of each system's answers, and pass the grades to quantify as audit=."
)
