"""How much mAP50 each checkpoint rule gives up, and how often the verdict is right.

Give runs that were scored on DATASETS.TEST and DATASETS.VAL at every candidate.
"""

import argparse
import json
from collections import Counter
from statistics import fmean
from typing import Any

from class_dist.experiments.comparison import run_folders
from class_dist.experiments.records import RunRecord
from class_dist.selection.verdict import word_for

RULES = ("last", "realistic", "label_free")
CLEAR = 1.0  # The change in mAP50 from which adapting has helped or hurt.


def measure(runs: list[RunRecord]) -> dict[str, Any]:
    regrets, verdicts = {}, Counter[str]()
    for run in runs:
        true, guessed = run.candidates("oracle"), run.candidates("label_free")
        chosen = {rule: done for rule in RULES if (done := run.chosen_by(rule)) is not None}
        regrets[str(run.path)] = {
            r: round(max(true.values()) - true[d], 2) for r, d in chosen.items()
        }
        for done in guessed.keys() - {run.burn_in}:  # As if the run had ended there.
            change = true[done] - true[run.burn_in]
            truth = "no clear change" if abs(change) < CLEAR else "helped" if change > 0 else "hurt"
            word = word_for(guessed[done] - guessed[run.burn_in], run.noise)
            verdicts[f"{word}, when {truth}"] += 1
    means = {r: round(fmean(each[r] for each in regrets.values() if r in each), 2) for r in RULES}
    return {"mean regret": means, "regret": regrets, "verdicts": dict(sorted(verdicts.items()))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="RUN")
    folders = run_folders(parser.parse_args().runs)
    print(json.dumps(measure([RunRecord.read(folder) for folder in folders]), indent=2))
