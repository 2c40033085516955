"""What the student learns in one iteration. Methods differ here, and in their thresholds."""

from detectron2.config import CfgNode

from class_dist.data.dataset import Record
from class_dist.engine.student import Labeller, Lesson
from class_dist.modeling.discriminator import DOMAIN_LOSSES, SOURCE, TARGET

_BURN_IN_DOMAIN_WEIGHT = 0.001  # Adaptive Teacher's, while its discriminator sees only the source.
_BOX_LOSSES = ("loss_box_reg", "loss_rpn_loc")


def _domain_weights(weight: float) -> dict[str, float]:
    return dict.fromkeys(DOMAIN_LOSSES.values(), weight)


def _weak_views(batch: list[Record], labelled: bool = False) -> list[Record]:
    return [
        {"image": s["weak_image"]} | ({"instances": s["weak_instances"]} if labelled else {})
        for s in batch
    ]


def source_lessons(
    cfg: CfgNode, batch: list[Record], *, with_target: bool, batch_norm: bool
) -> list[Lesson]:
    """L_l, and the source's side of a discriminator's loss."""
    weak = _weak_views(batch, labelled=True) if cfg.CLASS_DIST.SOURCE_VIEWS == "both" else []
    if not cfg.SEMISUPNET.DIS_TYPE:
        return [Lesson(batch + weak)]
    if not with_target:
        weights = _domain_weights(_BURN_IN_DOMAIN_WEIGHT)
        return [Lesson(batch + weak, weights=weights, domain=SOURCE)]
    weights = _domain_weights(cfg.SEMISUPNET.DIS_LOSS_WEIGHT)
    if batch_norm:  # The weak views have other features alone than beside the strong ones.
        return [Lesson(batch + weak), Lesson(_weak_views(batch), weights=weights, domain=SOURCE)]
    return [Lesson(batch, share=0.5), Lesson(weak, share=0.5, weights=weights, domain=SOURCE)]


def target_lessons(cfg: CfgNode, batch: list[Record], labeller: Labeller | None) -> list[Lesson]:
    """λ·L_u, on the batch's own labels if there is no `labeller`, and the discriminator's side."""
    weight = cfg.SEMISUPNET.UNSUP_LOSS_WEIGHT
    if not labeller:
        return [Lesson(batch, weight, suffix="_target")]
    weights = {} if cfg.CLASS_DIST.PSEUDO_BOX_LOSSES else dict.fromkeys(_BOX_LOSSES, 0.0)
    lessons = [Lesson(batch, weight, weights, suffix="_pseudo", labeller=labeller)]
    if cfg.SEMISUPNET.DIS_TYPE:
        lessons.append(Lesson(_weak_views(batch), cfg.SEMISUPNET.DIS_LOSS_WEIGHT, domain=TARGET))
    return lessons
