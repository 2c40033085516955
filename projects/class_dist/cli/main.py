"""The class-dist command: parses arguments and calls the library."""

import argparse
import json
from collections.abc import Callable, Sequence
from typing import Any

import class_dist
from class_dist.cli import ratios, summaries, video
from class_dist.cli.reporting import exit_status
from class_dist.errors import UserError
from class_dist.logs import console_log
from class_dist.ratios.estimators import ESTIMATORS

_DATA = "Data is a catalog name or a path, with any options: PATH::format=voc,split=val"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="class-dist", description=class_dist.__doc__)
    parser.add_argument("--version", action="version", version=class_dist.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, help: str, function: str, summary: Callable[..., str]) -> Any:
        """Its arguments' names are those of the library's `function`."""
        sub = commands.add_parser(
            name, help=help, description=help, epilog=_DATA, argument_default=argparse.SUPPRESS
        )
        sub.add_argument("--json", action="store_true", default=False, help="print one JSON object")
        sub.set_defaults(function=function, summary=summary)
        return sub.add_argument

    add = command("demo", "adapt on generated scenes", "run_demo", video.demo)
    add("--sonar", action="store_true", help="count fish in generated sonar-like clips instead")
    add("--output", metavar="DIR", help="default: a new folder under output/")
    add("overrides", nargs="*", default=[], metavar="KEY VALUE", help="config settings")

    add = command("adapt", "train on SOURCE and adapt to TARGET", "adapt", summaries.adaptation)
    add("source", metavar="SOURCE", help="labelled data")
    add("target", metavar="TARGET", help="images to adapt to; labels are not used")
    add("--val", metavar="DATA", help="labelled source data to score on")
    add("--test", metavar="DATA", help="labelled target data to score on; it steers nothing")
    add("--output", metavar="DIR", help="default: a new folder under output/")
    add("--config-file", metavar="F", help="use this config in place of a fitted recipe")
    add("--resume", action="store_true", help="continue the run in --output")
    add("overrides", nargs="*", default=[], metavar="KEY VALUE", help="config settings")

    add = command("inspect", "count and check a dataset", "inspect_dataset", summaries.inspection)
    add("data", metavar="DATA")
    add("--draw", dest="draw_to", metavar="DIR", help="write samples with their boxes here")
    add("--samples", type=int, metavar="N", help="how many to draw (default 12)")

    add = command("ratios", "predict TARGET's class ratio", "class_ratios", ratios.ratios)
    add("source", metavar="SOURCE", help="labelled data")
    add("target", metavar="TARGET", help="images; labels are not used")
    add("--estimator", choices=ESTIMATORS, help=f"default: {ESTIMATORS[0]}; others are the paper's")
    add("--truth", metavar="DATA", help="TARGET's labels, to measure the prediction against")
    add("--classes", nargs="+", metavar="NAME", help="default: all of SOURCE's")
    add("--prompt", dest="prompts", action="append", metavar="CLASS=TEXT", help="repeatable")
    add("--clip-weights", metavar="W", help="a Hugging Face repository or a .safetensors file")
    add("--dino-weights", metavar="W", help="likewise, for DINOv2")
    add("--output", metavar="F.json", help="write a file for CLASS_DIST.RATIO")

    add = command("eval", "score detections by mAP50", "evaluate_results", summaries.scores)
    add("data", metavar="DATA", help="labelled data")
    add("results", metavar="F.json", help="a COCO result list")

    add = command("predict", "detect in images or a video", "predict", summaries.prediction)
    add("run", metavar="RUN", help="a run folder or a checkpoint")
    add("images", metavar="IMAGES", help="an image, a folder, a dataset or a video")
    add("--output", metavar="F.json", help="write a COCO result list")
    add("--draw", dest="draw_to", metavar="DIR", help="write the images with their boxes")
    add("--dataset", dest="dataset_to", metavar="DIR", help="write a model-labelled COCO dataset")
    add("--min-score", type=float, metavar="S", help="default: 0.5, and for --output none")
    add("--fast", action="store_true", help="use bfloat16 where the hardware has it")
    add("--config-file", metavar="F", help="default: the config.yaml beside the weights")
    add("overrides", nargs="*", default=[], metavar="KEY VALUE", help="config settings")

    add = command("export", "write a plain Detectron2 detector", "export", summaries.exported)
    add("run", metavar="RUN", help="a run folder or a checkpoint")
    add("folder", metavar="DIR", help="a new folder")
    add("--config-file", metavar="F", help="default: the config.yaml beside the weights")
    add("overrides", nargs="*", default=[], metavar="KEY VALUE", help="config settings")

    add = command("report", "write a run's report.html again", "write_report", summaries.report)
    add("run", metavar="RUN", help="a run folder")
    add("--truth", metavar="DATA", help="the target with its labels, for diagnosis")

    add = command("compare", "put runs side by side", "compare", summaries.as_terminal)
    add("runs", nargs="+", metavar="RUN", help="run folders, or folders that hold some")
    add("--baseline", metavar="NAME", help="default: the source-only run, else the first")
    add("--output", action="append", metavar="F", help=".html, .md, .csv or .tex; repeatable")

    add = command("sweep", "run a study: methods × settings × seeds", "sweep", summaries.sweep)
    add("study", metavar="STUDY.yaml")
    add("--output", metavar="DIR", help="default: the study's, else output/STUDY")
    add("--num-gpus", type=int, metavar="N", help="processes for each run")
    add("--dry-run", action="store_true", help="check the study, and list what is left to run")
    add("overrides", nargs="*", default=[], metavar="KEY VALUE", help="settings for every run")
    video.add_commands(command)
    return parser


def _run(arguments: dict[str, Any]) -> None:
    function, summary, as_json = (arguments.pop(key) for key in ("function", "summary", "json"))
    if "prompts" in arguments:
        if not all("=" in prompt for prompt in arguments["prompts"]):
            raise UserError('--prompt takes CLASS=TEXT, as in "bus=a photo of coaches".')
        arguments["prompts"] = dict(prompt.split("=", 1) for prompt in arguments["prompts"])
    with console_log():
        result = getattr(class_dist, function)(**arguments)
    print(json.dumps(result) if as_json else summary(result))


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    # argparse closes a list of positionals at the first option; KEY VALUE pairs may follow one.
    if rest and ("overrides" not in args or any(word.startswith("--") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        args.overrides = [*args.overrides, *rest]
    return exit_status(lambda: _run(vars(args)))
