"""What came of a run, in words."""

from dataclasses import dataclass, field

from class_dist.experiments.records import RunRecord
from class_dist.selection.verdict import verdict


@dataclass
class Outcome:
    headline: str
    details: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)


def outcome(run: RunRecord) -> Outcome:
    done = run.chosen[0]
    before, after = run.scores(run.burn_in), run.scores(done)
    if before and after and run.length > run.burn_in:
        change = after["AP50"] - before["AP50"]
        found = Outcome(
            f"Test mAP50 went from {before['AP50']:.1f} to {after['AP50']:.1f} ({change:+.1f})"
        )
        found.details.append(
            "That is since the end of burn-in, so it includes the effect of training for longer."
        )
        if run.target_labels == "pseudo":
            found.details[-1] += " A run with CLASS_DIST.TARGET_LABELS none measures that effect."
        columns = {"after burn-in": before, f"after {done} iterations": after}
    elif after:
        found = Outcome(f"Test mAP50 is {after['AP50']:.1f}")
        columns = {f"after {done} iterations": after}
    else:
        found, columns = Outcome("The run has no test score"), {}
        found.details.append("Measuring one takes labelled target images in DATASETS.TEST.")
    found.table = [["AP50", *("mean" if k == "AP50" else k.removeprefix("AP50-") for k in after)]]
    for title, scores in columns.items():
        found.table.append([title, *(f"{scores[k]:.1f}" if k in scores else "" for k in after)])
    if judged := verdict(run):
        words = f"Judged without target labels: {judged.word}"
        found.headline = found.headline if after else words
        found.details.append(" ".join([f"{words}."] * bool(after) + judged.evidence))
    if run.chosen[1] != "last":
        found.details.append(f"The detector is from iteration {done}, by the rule {run.chosen[1]}.")
    if run.mark:
        found.warnings.append(f"This run is {run.mark}: it used the target's labels.")
    if (reached := max(run.rows, default=0)) < run.length:
        found.warnings.append(f"It has had {reached} of its {run.length} iterations.")
    return found
