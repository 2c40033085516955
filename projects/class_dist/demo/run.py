"""The demo: `adapt` on generated scenes."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from class_dist.adaptation import adapt, unused_folder
from class_dist.demo.scenes import write_scenes
from class_dist.engine.run_folder import RunFolder

logger = logging.getLogger(__name__)

_ITERATIONS = 600


def run_demo(
    output: str | Path | None = None, overrides: Sequence[Any] = (), sonar: bool = False
) -> dict[str, Any]:
    """`adapt` from generated day scenes to dusk, or with `sonar` count fish in generated clips."""
    output = Path(output or unused_folder("demo"))
    RunFolder(output).refuse_overwrite()
    if sonar:
        from class_dist.demo.sonar import count_fish  # Only it needs the tracking library.

        return count_fish(output, overrides)
    scenes = output / "scenes"
    logger.info("Generating country scenes by day and town scenes at dusk in %s.", scenes)
    return adapt(
        write_scenes(scenes / "day", 200, seed=1, dusk=False),
        write_scenes(scenes / "dusk", 200, seed=2, dusk=True, labelled=False),
        test=write_scenes(scenes / "dusk_test", 100, seed=3, dusk=True),
        output=output,
        overrides=["SOLVER.MAX_ITER", _ITERATIONS, *overrides],
    )
