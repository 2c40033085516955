"""The sonar demo: `adapt` from a clear river to a murky one, then `track` and count."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from class_dist.adaptation import adapt
from class_dist.demo.river import CLEAR, MURKY, write_location
from class_dist.engine.run_folder import BURN_IN
from class_dist.settings import CONFIGS
from class_dist.video.scoring import evaluate_tracks
from class_dist.video.tracking import track

logger = logging.getLogger(__name__)


def count_fish(output: Path, overrides: Sequence[Any]) -> dict[str, Any]:
    """What `adapt` returns, with the scores and counts before and after under `counting`."""
    rivers = output.absolute() / "rivers"
    logger.info("Generating sonar-like clips of a clear river and a murky one in %s.", rivers)
    test = write_location(rivers, "murky-test", MURKY, clips=4, seed=3)
    result = adapt(
        write_location(rivers, "clear", CLEAR, clips=6, seed=1),
        write_location(rivers, "murky", MURKY, clips=4, seed=2),
        test=test,
        output=output,
        config_file=CONFIGS / "demo_sonar.yaml",
        overrides=overrides,
    )
    counting, true_counts = {}, {}
    for stage, run in {"before": output / BURN_IN, "after": output}.items():
        if result[stage] and run.exists():
            tracks = output / f"tracks_{stage}"
            track(run, test, tracks, draw=stage == "after")
            scores = evaluate_tracks(test, tracks)
            counting[f"{stage} adapting"] = {"AP50": result[stage]["AP50"]} | scores
            true_counts, result["tracks"] = scores["true_counts"], str(tracks)
    return result | {"counting": counting, "true_counts": true_counts}
