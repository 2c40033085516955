"""`compare`: runs side by side, with the seeds of one method in one row."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from class_dist.errors import UserError
from class_dist.evaluation.bootstrap import resampled_map
from class_dist.experiments.records import RunRecord
from class_dist.report.comparison import check_output, write_comparison

Group = list[RunRecord]
# These say where a run was made and what it kept, or make it another seed of the same method.
_INCIDENTAL = {
    "SEED",
    "OUTPUT_DIR",
    "MODEL.DEVICE",
    "DATALOADER.NUM_WORKERS",
    "SOLVER.CHECKPOINT_PERIOD",
    "TEST.EVAL_PERIOD",
    "CLASS_DIST.BURN_IN_WEIGHTS",
    "CLASS_DIST.KEEP_CHECKPOINTS",
    "CLASS_DIST.REPORT",
}


def compare(
    runs: Sequence[str | Path], *, baseline: str | None = None, output: Sequence[str | Path] = ()
) -> dict[str, Any]:
    """A row per method, the `settings` that differ, and `warnings` about what is not comparable.

    Args:
        runs: run folders, or folders that hold some.
        baseline: the row to take differences from; by default source-only, else the first.
        output: files to write: .html, .md, .csv or .tex.
    """
    files = [Path(output)] if isinstance(output, str | Path) else list(map(Path, output))
    for file in files:
        check_output(file)
    records = [RunRecord.read(path) for path in run_folders(runs)]
    groups = _grouped(record for record in records if record.scored_at)
    if not groups:
        raise UserError("None of these runs has a score on a test set (DATASETS.TEST).")
    base = _baseline(groups, baseline)
    bound = _first(groups, "supervised") or _first(groups, "only")
    rows = {name: _row(name, group) for name, group in groups.items()}
    _add_differences(rows, groups, base, bound)
    unscored = [
        f"{r.path} has no test score, so it is left out." for r in records if not r.scored_at
    ]
    result = {
        "rows": list(rows.values()),
        "baseline": base,
        "upper_bound": bound,
        "settings": _differing(groups),
        "warnings": unscored + _warnings(groups, base),
    }
    for file in files:
        write_comparison(file, result)
    return result


def run_folders(places: Sequence[str | Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for place in map(Path, [places] if isinstance(places, str | Path) else places):
        place = place.expanduser()
        inside = [] if (place / "config.yaml").exists() else sorted(place.rglob("metrics.json"))
        parts = {"burn_in", "labeller"}  # Runs that only serve others.
        folders = [f.parent for f in inside if not parts & set(f.relative_to(place).parts)]
        for folder in folders or [place]:
            found.setdefault(folder.resolve(), folder)
    return list(found.values())


def method_of(record: RunRecord) -> dict[str, Any]:
    return {key: value for key, value in record.settings.items() if key not in _INCIDENTAL}


def _data(record: RunRecord) -> str:
    return record.matches.data if record.matches else str(record.settings.get("DATASETS.TEST"))


def _same_data(a: RunRecord, b: RunRecord) -> bool:
    if a.matches and b.matches:
        return a.matches.data == b.matches.data
    return a.settings.get("DATASETS.TEST") == b.settings.get("DATASETS.TEST")


def _grouped(records: Iterable[RunRecord]) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    for record in records:
        # A run that stopped early is no seed of one that finished.
        key = [method_of(record), _data(record), record.scored_at[-1]]
        groups.setdefault(json.dumps(key, sort_keys=True, default=str), []).append(record)
    places = [place_of(group) for group in groups.values()]
    for depth in range(1, max((len(place.parts) for place in places), default=0) + 1):
        names = ["/".join(place.parts[-depth:]) for place in places]
        if len(set(names)) == len(set(places)):
            break
    else:
        return {}
    repeated = Counter(names)
    return {
        name if repeated[name] == 1 else f"{name}/{group[0].path.resolve().name}": group
        for name, group in zip(names, groups.values(), strict=True)
    }


def place_of(group: Group) -> Path:
    """The folder that names a group: `x` for x/seed_0 and x/seed_1, or for x_0 and x_1."""
    paths = [Path(os.path.abspath(record.path)) for record in group]
    if re.fullmatch(r"seed_?\d+", paths[0].name):
        return paths[0].parent
    stem = os.path.commonprefix([path.name for path in paths])
    stem = re.sub(r"[-_. ]*(seed)?[-_]*\d*$", "", stem) if len(paths) > 1 else stem
    return paths[0].with_name(stem) if stem else paths[0]


def _first(groups: dict[str, Group], target_labels: str) -> str | None:
    return next((n for n, group in groups.items() if group[0].target_labels == target_labels), None)


def _baseline(groups: dict[str, Group], wanted: str | None) -> str:
    if wanted is None:
        return _first(groups, "none") or next(iter(groups))
    for name, group in groups.items():
        if wanted == name or Path(wanted).resolve() in [run.path.resolve() for run in group]:
            return name
    raise UserError(f"The baseline is one of {', '.join(groups)}; not {wanted!r}.")


def _row(name: str, group: Group) -> dict[str, Any]:
    scores = [r.scores(r.chosen[0]) | r.scores(r.chosen[0], task="track") for r in group]
    seconds = [run.seconds for run in group if run.seconds]
    means = {key: float(np.mean([s[key] for s in scores if key in s])) for key in scores[0]}
    return (
        {"name": name, "runs": [str(run.path) for run in group]}
        | means
        | {
            "spread": float(np.std([s["AP50"] for s in scores], ddof=1))
            if len(group) > 1
            else None,
            "difference": None,
            "interval": None,
            "recovered": None,
            "seconds": float(np.mean(seconds)) if seconds else None,
            "curve": _curve(group),
            "iterations": [run.chosen[0] for run in group],
            "chosen_by": group[0].chosen[1],
            "by_rule": _by_rule(group),
            "mark": group[0].mark,
        }
    )


def _curve(group: Group) -> list[tuple[float, float]]:
    """The mean seconds of training and mAP50, wherever every seed has both."""
    points = [
        {
            done: (run.rows[done]["train_seconds"], run.scores(done)["AP50"])
            for done in run.scored_at
            if "train_seconds" in run.rows[done]
        }
        for run in group
    ]
    shared = [done for done in points[0] if all(done in each for each in points)]
    return [tuple(np.mean([each[done] for each in points], axis=0).tolist()) for done in shared]


def _by_rule(group: Group) -> dict[str, float]:
    """The test mAP50 of what each rule would choose, where the runs had a choice."""
    found = {}
    for rule in ("last", "realistic", "label_free", "oracle"):
        scores = [run.candidates("oracle").get(run.chosen_by(rule)) for run in group]  # type: ignore[arg-type]
        if None not in scores and all(len(run.candidates("oracle")) > 2 for run in group):
            found[rule] = float(np.mean(np.array(scores)))
    return found


def _add_differences(
    rows: dict[str, dict[str, Any]], groups: dict[str, Group], base: str, bound: str | None
) -> None:
    """Only between runs that were scored alike: any other difference would mean nothing."""
    reference = groups[base][0]
    alike = [
        name
        for name, (run, *_) in groups.items()
        if _same_data(run, reference) and run.ap_kind == reference.ap_kind
    ]
    draws = {
        name: np.mean([resampled_map(run.matches) for run in groups[name] if run.matches], axis=0)
        for name in alike
        if len(alike) > 1 and all(run.matches for run in groups[name])
    }
    distance = rows[bound]["AP50"] - rows[base]["AP50"] if bound in alike and bound else 0
    for name in set(alike) - {base}:
        row = rows[name]
        row["difference"] = row["AP50"] - rows[base]["AP50"]
        if name in draws and base in draws:
            row["interval"] = np.nanpercentile(draws[name] - draws[base], [2.5, 97.5]).tolist()
        if distance > 0 and reference.target_labels == "none":
            row["recovered"] = 100 * row["difference"] / distance


def _differing(groups: dict[str, Group]) -> dict[str, dict[str, Any]]:
    """By key, each row's value. A key that only one program has is no difference."""
    methods = {name: method_of(group[0]) for name, group in groups.items()}
    keys = sorted({key for method in methods.values() for key in method})
    table = {key: {n: m[key] for n, m in methods.items() if key in m} for key in keys}
    return {key: row for key, row in table.items() if len({repr(v) for v in row.values()}) > 1}


def _warnings(groups: dict[str, Group], base: str) -> list[str]:
    reference, found = groups[base][0], []
    for name, group in groups.items():
        run, last = group[0], group[0].scored_at[-1]
        if not _same_data(run, reference):
            found.append(f"{name} was scored on other images, labels or classes than {base}.")
        if run.ap_kind != reference.ap_kind:
            found.append(
                f"AP50 was computed differently for {name} ({run.ap_kind}) and {base} "
                f"({reference.ap_kind}). train_net.py --eval-only scores either one our way."
            )
        if last < run.length:
            found.append(f"{name} was last scored after {last} of its {run.length} iterations.")
        elif run.length != reference.length:
            found.append(f"{name} had {run.length} iterations, and {base} {reference.length}.")
        seeds = [each.settings.get("SEED", -1) for each in group]
        if len(set(seeds)) < len(seeds) and min(seeds) >= 0:
            found.append(f"{name} repeats a seed, so its spread is too small.")
        if run.prefix:
            found.append(f"{name} has several test sets; this is {run.prefix[:-1]}.")
    return found
