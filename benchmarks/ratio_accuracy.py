"""Each class-ratio estimator's KL from the truth, on pairs of domains cut from bdd-day-night.

    python benchmarks/ratio_accuracy.py [--json] [GROUP ...]

The constants of `counted` were chosen on the `tuning` groups, never on those set `aside`.
"""

import argparse
import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
from tabulate import tabulate

from class_dist import load_dataset
from class_dist.cli.reporting import quiet_dependencies
from class_dist.data.dataset import Dataset
from class_dist.data.loading import datasets_root
from class_dist.files import read_json
from class_dist.ratios.embedding import Embedder
from class_dist.ratios.study import measure_pair

# A domain is SPLIT, or SPLIT/PART: a scene, a half, or a seed that draws 100 images.
DAY, HIGHWAY, NIGHT, TEST = "day_train", "day_highway", "night_train", "night_test"


def both_ways(*pairs: tuple[str, str]) -> list[tuple[str, str]]:
    return [way for a, b in pairs for way in ((a, b), (b, a))]


GROUPS = {
    "tuning": both_ways(
        (DAY, NIGHT), (f"{NIGHT}/city_street", f"{NIGHT}/highway"), (DAY, f"{NIGHT}/highway")
    ),
    "tuning_100": [(f"{a}/{seed}", b) for a, b in both_ways((DAY, NIGHT)) for seed in range(3)],
    "tuning_no_shift": [(f"{split}/even", f"{split}/odd") for split in (DAY, NIGHT)],
    "aside": both_ways(
        (DAY, HIGHWAY),
        (NIGHT, HIGHWAY),
        ("day_val", TEST),
        (f"{TEST}/city_street", f"{TEST}/highway"),
    ),
    "aside_100": [
        (f"{a}/{seed}", b)
        for a, b in [("day_val", HIGHWAY), (TEST, "day_val")]
        for seed in range(3)
    ],
    "aside_no_shift": both_ways((DAY, "day_val"), (NIGHT, TEST)),
}


@cache
def domain(name: str) -> Dataset:
    split, _, part = name.partition("/")
    file = datasets_root() / "bdd-day-night" / f"{split}.json"
    if not part:
        return load_dataset(file)
    records = domain(split).records
    if part.isdigit():
        records = [records[i] for i in np.random.default_rng(int(part)).permutation(len(records))]
        records = records[:100]
    elif part in ("even", "odd"):
        records = records[part == "odd" :: 2]
    else:
        scenes = {image["file_name"]: image["scene"] for image in read_json(file)["images"]}
        records = [r for r in records if scenes[Path(r["file_name"]).name] == part]
    return replace(domain(split), records=records)


def measure(source: str, target: str, embedder: Embedder) -> dict[str, Any]:
    result = measure_pair(domain(source), domain(target), embedder)
    covered = [low <= result["true"][c] <= high for c, (low, high) in result["intervals"].items()]
    return {"pair": f"{source} → {target}", "kl": result["kl"], "covered": covered}


def summarise(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    """`cut` is the geometric mean of the source ratio's KL over an estimator's."""
    errors = [pair["kl"] for pair in pairs]
    return {
        "cut": {n: geometric_mean(kl["source"] / kl[n] for kl in errors) for n in errors[0]},
        "worse_than_source": {n: sum(kl[n] > kl["source"] for kl in errors) for n in errors[0]},
        "coverage": fmean(inside for pair in pairs for inside in pair["covered"]),
        "pairs": pairs,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=GROUPS, metavar="GROUP")
    parser.add_argument("--json", action="store_true")
    args, embedder, results = parser.parse_args(), Embedder(), {}
    quiet_dependencies()
    for name in args.groups or GROUPS:
        group = results[name] = summarise([measure(*pair, embedder) for pair in GROUPS[name]])
        if not args.json:
            rows = [
                {name: p["pair"]} | {n: f"{v:.4f}" for n, v in p["kl"].items()}
                for p in group["pairs"]
            ]
            for key, digits in (("cut", 1), ("worse_than_source", 0)):
                rows.append({name: key} | {n: f"{v:.{digits}f}" for n, v in group[key].items()})
            print(tabulate(rows, "keys", disable_numparse=True))
            print(f"The intervals cover {group['coverage']:.0%} of the true shares.\n")
    if args.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
