"""A study file: methods × settings × seeds."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from class_dist.errors import UserError
from class_dist.files import read_yaml, reading
from class_dist.nested import flatten
from class_dist.ratios.study import Pairs, read_ratio_study

MOST_RUNS = 10_000
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_KEYS = ("output", "methods", "settings", "grid", "seeds", "baseline", "figure", "ratios")
_METHOD_KEYS = ("config", "settings", "grid", "seeds", "burn_in")


@dataclass(frozen=True)
class Trial:
    """One run of a study."""

    name: str  # Of its row; its folder is <name>/seed_<seed>.
    seed: int
    config: Path
    settings: dict[str, Any]
    # Another config whose burn-in it starts from, with the settings that the whole study shares.
    burn_in: tuple[Path, dict[str, Any]] | None


@dataclass(frozen=True)
class Study:
    output: Path
    trials: list[Trial]
    baseline: str | None = None
    figure: str = ""
    ratios: tuple[Pairs, list[str]] | None = None


def read_study(path: Path) -> Study:
    content = read_yaml(path)
    with reading(path):
        content = _known(content or {}, _KEYS)
        if not content.get("methods") and not content.get("ratios"):
            raise ValueError("a study has `methods` or `ratios`.")
        listed = content.get("methods") or {}
        methods = listed if isinstance(listed, dict) else {Path(m).stem: m for m in _list(listed)}
        if isinstance(listed, list) and len(methods) < len(listed):
            raise ValueError("two methods have one file name; write them as `name: file`.")
        every = (t for name, m in methods.items() for t in _trials(path, content, name, m))
        trials = list(itertools.islice(every, MOST_RUNS + 1))
        if len(trials) > MOST_RUNS:
            raise ValueError(f"it has more than the limit of {MOST_RUNS:,} runs.")
        if len({(trial.name.casefold(), trial.seed) for trial in trials}) < len(trials):
            raise ValueError("it lists a run twice.")
        ratios = read_ratio_study(content["ratios"]) if content.get("ratios") else None
        output = Path(content.get("output") or Path("output", path.stem)).expanduser()
    baseline = content.get("baseline") or None
    if baseline and baseline not in {trial.name for trial in trials}:
        raise UserError(f"{path}: the baseline {baseline!r} is none of its methods.")
    if (figure := content.get("figure", "")) not in ("", "label_curve"):
        raise UserError(f"{path}: the one figure is label_curve; not {figure!r}.")
    trials.sort(key=lambda trial: trial.seed)  # So that a table is whole as early as can be.
    return Study(output, trials, baseline, figure, ratios)


def _known(node: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    node = {key.lower(): value for key, value in node.items()}
    if unknown := node.keys() - keys:
        raise ValueError(f"the keys here are {', '.join(keys)}; not {min(unknown)!r}.")
    return node


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _trials(path: Path, study: dict[str, Any], name: str, method: Any) -> Iterator[Trial]:
    method = _known(method, _METHOD_KEYS) if isinstance(method, dict) else {"config": method}
    settings, grid = (
        flatten(study.get(key) or {}) | flatten(method.get(key) or {})
        for key in ("settings", "grid")
    )
    if taken := {"SEED", "OUTPUT_DIR"} & {*settings, *grid}:
        raise ValueError(f"{min(taken)} comes from `seeds` or `output`.")
    if not all(grid.values()):
        raise ValueError("a grid needs a value for each of its keys.")
    config = path.parent / Path(method["config"]).expanduser()
    burn_in = path.parent / method["burn_in"] if "burn_in" in method else None
    for values in itertools.product(*map(_list, grid.values())):
        point = dict(zip(grid, values, strict=True))
        words = [name, *(f"{key.rpartition('.')[2]}={value}" for key, value in point.items())]
        row = re.sub(r"[^\w.=+-]+", "_", "_".join(words)).strip("._")
        typed = {key: _typed(value) for key, value in (settings | point).items()}
        common = flatten(study.get("settings") or {})
        common |= {key: point[key] for key in flatten(study.get("grid") or {})}
        shared = {key: _typed(value) for key, value in common.items()}
        for seed in _list(method.get("seeds") or study.get("seeds") or 0):
            yield Trial(row, int(seed), config, typed, (burn_in, shared) if burn_in else None)


def _typed(value: Any) -> Any:
    """Numbers inside lists. A lone value takes its setting's type, as on the command line."""
    if not isinstance(value, list):
        return value
    return [
        yaml.safe_load(v) if isinstance(v, str) and _NUMBER.fullmatch(v) else _typed(v)
        for v in value
    ]
