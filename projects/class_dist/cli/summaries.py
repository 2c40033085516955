"""Each command's result as text for people."""

from typing import Any

from tabulate import tabulate

from class_dist.cli.ratios import ratio_study
from class_dist.report.comparison import as_terminal
from class_dist.report.tables import class_table, score_table

Result = dict[str, Any]


def adaptation(result: Result) -> str:
    before, after = result["before"], result["after"]
    if before and after:
        table = score_table({"before adapting": before, "after adapting": after})
        verdict = (
            f"AP50 on the test set:\n{table}\n\n"
            f"mAP50 changed by {after['AP50'] - before['AP50']:+.1f} since the end of burn-in. "
            "That includes the effect of training\nfor longer: add CLASS_DIST.TARGET_LABELS none "
            "for a run with the same iterations and no target."
        )
    elif before or after:
        verdict = f"AP50 on the test set:\n{score_table({'AP50': before or after})}"
    else:
        verdict = "There is no score: that takes labelled target images in --test."
    if found := result["verdict"]:
        lines = [f"Judged without target labels: {found['word']}.", *found["evidence"]]
        verdict += "\n\n" + "\n".join(lines)
    mark = f"\nThis run is {result['mark']}: it used the target's labels." * bool(result["mark"])
    return (
        f"{verdict}{mark}\n\n{_paths(result, model='Detector', picture='Picture', report='Report')}"
    )


def _paths(result: Result, **titles: str) -> str:
    rows = [(f"{title}:", result[key]) for key, title in titles.items() if key in result]
    return tabulate(rows, tablefmt="plain", disable_numparse=True)


def prediction(result: Result) -> str:
    table = class_table({f"boxes from {result['min_score']}": result["boxes"]}, digits=0)
    paths = _paths(result, weights="Weights", output="Results", drawn="Drawn", dataset="Dataset")
    return f"{result['images']:,} images\n{table}\n\n{paths}"


def exported(result: Result) -> str:
    text = _paths(result, weights="Weights", config="Config", model="Model")
    needs = f"\nDetectron2 lacks this backbone: `import {result['needs']}` registers it."
    return text + needs * bool(result["needs"])


def report(result: Result) -> str:
    return f"{result['outcome']}.\n{_paths(result, report='Report')}"


def sweep(result: Result) -> str:
    parts = [tabulate(result["runs"].items(), ["run", "state"])] if result["runs"] else []
    parts += [ratio_study(result["ratios"])] if "ratios" in result else []
    if "ranking" in result:
        table = tabulate(result["ranking"], "keys", floatfmt=".1f", disable_numparse=[0])
        parts.append(f"Ranked without target labels:\n{table}")
    parts += [as_terminal(result["comparison"])] if "comparison" in result else []
    return "\n\n".join([*parts, _paths(result, output="Folder", figure="Figure")])


def inspection(result: Result) -> str:
    lines = [f"Format: {result['format']}" + f", split {result['split']}" * bool(result["split"])]
    lines += [f"It also holds {name}: add ::format={name}" for name in result["other_formats"]]
    if result["labelled"]:
        lines += [
            f"Images: {result['images']:,} ({result['images_without_boxes']:,} without boxes)",
            f"Ignored boxes (crowd or difficult): {result['ignored']:,}",
            "",
            class_table({"boxes": dict.fromkeys(result["classes"], 0) | result["boxes"]}, digits=0),
        ]
    else:
        lines += [f"Images: {result['images']:,}, without labels"]
    sizes = [{"pixels": name} | spread for name, spread in result["sizes"].items()]
    lines += ["", tabulate(sizes, headers="keys"), ""]
    problems = result["problems"].lines()
    lines += ["Problems (--json names every one):", *problems] if problems else ["No problems."]
    if "drawn" in result:
        lines += ["", "Drawn:", *result["drawn"]]
    return "\n".join(lines)


def scores(result: Result) -> str:
    return score_table({"AP50": result})
