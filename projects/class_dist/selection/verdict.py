"""Whether adapting helped, and what is going wrong, from a run's metrics without target labels."""

from typing import NamedTuple

from class_dist.experiments.records import RunRecord

_COLLAPSE = 0.7  # Of the best label-free score so far.
_NEAR_TAU = 0.05
_UPDATES = 3  # Of the thresholds, before a count that has not grown means anything.


class Verdict(NamedTuple):
    word: str  # "likely helped", "unclear" or "likely hurt".
    evidence: list[str]


def word_for(change: float, noise: float) -> str:
    return "unclear" if abs(change) <= noise else "likely helped" if change > 0 else "likely hurt"


def verdict(run: RunRecord) -> Verdict | None:
    """Of the run's detector against the end of burn-in; or if that is it, of the last one."""
    scores = run.candidates("label_free")
    if run.burn_in not in scores or max(scores) == run.burn_in:
        return None
    chosen = run.chosen[0]
    done = chosen if chosen in scores and chosen > run.burn_in else max(scores)
    evidence = [
        f"The {name} went from {each[run.burn_in]:.1f} after burn-in to {each[done]:.1f} at {done}."
        for name, each in (
            ("label-free score", scores),
            ("validation mAP50", run.candidates("realistic")),
        )
        if {run.burn_in, done} <= each.keys()
    ]
    evidence += ["So the run keeps the detector from the end of burn-in."] * (chosen == run.burn_in)
    change = scores[done] - scores[run.burn_in]
    word = word_for(change, run.noise + run.flattery * (change < 0))
    return Verdict(word, [*evidence, *symptoms(run).values()])


def symptoms(run: RunRecord) -> dict[str, str]:
    found, scores = {}, run.candidates("label_free")
    if (
        scores
        and (last := scores[max(scores)]) < _COLLAPSE * (best := max(scores.values())) - run.noise
    ):
        found["collapse"] = (
            f"Collapse: the label-free score fell from {best:.1f} to {last:.1f}. Likely "
            "causes are too low a CLASS_DIST.TAU, too high a SOLVER.BASE_LR, or a wrong ratio."
        )
    counts = list(run.series("pseudo/objects_per_image").values())
    method = [run.settings.get(f"CLASS_DIST.{key}") for key in ("THRESHOLDS", "COUNT")]
    dynamic = method == ["ratio", "dynamic"]
    # With a mean score well over τ, the count stopped because the detections ran out.
    held = run.settings.get("CLASS_DIST.TAU", 0) + _NEAR_TAU
    dynamic &= max(list(run.series("pseudo/mean_score").values())[1:], default=0) <= held
    if dynamic and len(counts) >= _UPDATES and max(counts[1:]) <= counts[0]:
        found["stalled"] = (
            f"The count never grows: objects per image went from {counts[0]:.1f} to "
            f"{counts[-1]:.1f} in {len(counts)} updates. CLASS_DIST.TAU may be too high."
        )
    return found
