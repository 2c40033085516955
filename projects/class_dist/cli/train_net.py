"""The command line of train_net.py."""

import argparse
import logging
from collections.abc import Sequence
from functools import partial

from class_dist.cli.reporting import exit_status
from class_dist.logs import console_log


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="train_net.py", description="Train or score a detector from a config."
    )
    add = parser.add_argument
    add("--config-file", required=True, metavar="FILE")
    add("--resume", action="store_true", help="continue the run in OUTPUT_DIR, if there is one")
    add("--eval-only", action="store_true", help="score MODEL.WEIGHTS, or the run in OUTPUT_DIR")
    add("--num-gpus", type=int, default=1, help="processes per machine; on a CPU too")
    add("--num-machines", type=int, default=1)
    add("--machine-rank", type=int, default=0)
    add("--dist-url", default="auto", help="tcp://FIRST_MACHINE:PORT, for several machines")
    add("opts", nargs="*", metavar="KEY VALUE", help="settings that override the config's")
    return parser


def _work(args: argparse.Namespace) -> int:
    """What each process does."""
    from detectron2.utils import comm

    from class_dist.engine.runs import evaluate, train
    from class_dist.settings import load_config

    def job() -> None:
        with console_log(logging.INFO if comm.is_main_process() else logging.ERROR):
            cfg = load_config(args.config_file, args.opts)
            (evaluate if args.eval_only else train)(cfg, args.resume)

    return exit_status(job)


def _launch(args: argparse.Namespace) -> int:
    from class_dist.engine.launch import launch
    from class_dist.settings import load_config, resolved

    device = resolved(load_config(args.config_file, args.opts)).MODEL.DEVICE
    return launch(
        partial(_work, args),
        cuda=device.startswith("cuda"),
        per_machine=args.num_gpus,
        machines=args.num_machines,
        machine_rank=args.machine_rank,
        url=args.dist_url,
    )


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_intermixed_args(argv)
    return exit_status(lambda: _launch(args))
