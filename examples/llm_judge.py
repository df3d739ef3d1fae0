"""How often do 16 summarisers stay faithful to the article, when the judge is a language model?

Each system summarised 100 articles, and GPT-4o judged every summary. A few per system are checked,
and the systems borrow from one another. Here every summary has a true grade, so the answer can be
compared with the truth. It needs pandas.

The counts are real. A pass is a consistency grade of 4 or 5: the median of three experts' (Fabbri
et al. 2021, SummEval), or GPT-4o's (Calderon, Reichart and Dror 2025).
"""

import numpy as np
import pandas as pd

from skbiascorr import quantify_audited, select_audit

# Each system's summaries by (true grade, verdict): fail-fail, fail-pass, pass-fail, pass-pass.
COUNTS = {
    "M0": [0, 0, 4, 96], "M1": [0, 0, 12, 88], "M2": [0, 0, 13, 87], "M5": [0, 1, 3, 96],
    "M8": [7, 4, 15, 74], "M9": [8, 0, 33, 59], "M10": [22, 1, 29, 48], "M11": [50, 0, 36, 14],
    "M12": [1, 0, 7, 92], "M13": [4, 1, 13, 82], "M14": [0, 1, 22, 77], "M15": [1, 0, 12, 87],
    "M17": [1, 1, 2, 96], "M20": [48, 1, 33, 18], "M22": [1, 1, 3, 95], "M23": [1, 1, 5, 93],
}  # fmt: skip
cells = np.concatenate([np.repeat(range(4), counts) for counts in COUNTS.values()])
grades = np.array(["fail", "pass"])
summaries = pd.DataFrame(
    {
        "system": np.repeat(list(COUNTS), 100),
        "truth": grades[cells // 2],
        "judge": grades[cells % 2],
    }
)

# Ten summaries of each system are drawn for checking. The others have no label.
rows = select_audit(summaries["judge"], 10, by=summaries["system"], random_state=0)
summaries["checked"] = summaries["truth"].iloc[rows]
result = quantify_audited(summaries["judge"], summaries["checked"], by=summaries["system"])

table = result.to_frame().query("`class` == 'pass'").set_index("system")
table = table[["output_count", "class_size", "low", "high"]].set_axis(
    ["judge", "corrected", "low", "high"], axis=1
)
table["true"] = summaries.query("truth == 'pass'").groupby("system").size()
print("Faithful summaries, of 100:\n", table.round().astype(int).to_string(), sep="\n")

errors = table[["judge", "corrected"]].sub(table["true"], axis=0).abs().mean()
n_held = table["true"].between(table["low"], table["high"]).sum()
print(f"\nMean error: {errors['judge']:.1f} for the judge, {errors['corrected']:.1f} corrected.")
print(f"{n_held} of the {len(table)} intervals hold the true count.\n")

# A comparison rests on both systems' own labels, so that borrowing cannot flatten it.
faithful = result.mean({"fail": 0, "pass": 1})
print(faithful.change("M11", "M17"))
