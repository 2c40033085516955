"""Run by torchrun: trains with no pseudo-labels in process 1, and saves what each process holds."""

import sys
from pathlib import Path

import torch
from detectron2.utils import comm

from class_dist import ClassDistTrainer, load_config
from class_dist.engine.launch import launch
from class_dist.modeling.roi_heads import PseudoLabelHeads

JOINED = set()


def threads():
    return set(Path("/proc/self/task").glob("*"))


def main():
    JOINED.update(threads())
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
    before = threads()
    launch(main, cuda=False)
    # A thread of the process group that outlives the run can abort Python as it shuts down.
    assert not (JOINED - before) & threads()
