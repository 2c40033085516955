"""Run by torchrun: trains with no pseudo-labels in process 1, and saves what each process holds."""

import sys

import torch
from detectron2.utils import comm

from class_dist import ClassDistTrainer, load_config
from class_dist.engine.launch import launch
from class_dist.modeling.roi_heads import PseudoLabelHeads


def main():
    apply, counts = PseudoLabelHeads.apply_thresholds, []

    def starved(*arguments):
        labels = apply(*arguments)[: 0 if comm.get_rank() else None]
        counts.append(len(labels))
        return labels

    PseudoLabelHeads.apply_thresholds = staticmethod(starved)
    trainer = ClassDistTrainer(load_config(sys.argv[1], sys.argv[2:]))
    results = trainer.train()
    state = trainer.state_dict() | {"results": results, "labels": sum(counts)}
    torch.save(state, trainer.folder.path / f"process{comm.get_rank()}.pth")
    return 0


if __name__ == "__main__":
    launch(main, cuda=False)
