"""Starting one process per device, on GPUs or on CPUs. Detectron2's `launch` needs CUDA."""

import gc
import os
import signal
import socket
import sys
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from detectron2.utils import comm

from class_dist.errors import UserError

# The others wait while the main process embeds every image with CLIP.
_TIMEOUT = timedelta(hours=6)


def launch(
    main: Callable[[], int],
    *,
    cuda: bool,
    per_machine: int = 1,
    machines: int = 1,
    machine_rank: int = 0,
    url: str = "auto",
) -> int:
    """Run `main`, which must be picklable, in every process. Returns the exit status."""
    if "TORCHELASTIC_RUN_ID" in os.environ:  # torchrun has started the processes.
        local, rank, world = (int(os.environ[k]) for k in ("LOCAL_RANK", "RANK", "WORLD_SIZE"))
        return _join(main, cuda, local, rank, world, "env://")
    if per_machine < 1 or not 0 <= machine_rank < machines:
        raise UserError("--num-gpus is at least 1, and --machine-rank is below --num-machines.")
    if per_machine * machines == 1:
        return main()
    if cuda and per_machine > torch.cuda.device_count():
        raise UserError(f"--num-gpus is {per_machine}; there are {torch.cuda.device_count()}.")
    if url == "auto":
        if machines > 1:
            raise UserError("Several machines need --dist-url tcp://FIRST_MACHINE:PORT.")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            url = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    arguments = (main, cuda, per_machine, machine_rank * per_machine, machines * per_machine, url)
    workers = mp.spawn(_worker, arguments, nprocs=per_machine, join=False)

    def pass_on(number: int, frame: object) -> None:
        for process in workers.processes:
            if process.is_alive():
                os.kill(process.pid, number)

    previous = {n: signal.signal(n, pass_on) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        while not workers.join(grace_period=10):
            pass
    except mp.ProcessExitedException as error:
        return error.exit_code if error.exit_code > 0 else 128 - error.exit_code
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    return 0


def _worker(
    local: int, main: Callable[[], int], cuda: bool, count: int, first: int, world: int, url: str
) -> None:
    # Back to the platform's way: else every loader worker is spawned too, and imports PyTorch anew.
    mp.set_start_method(None, force=True)
    torch.set_num_threads(max(1, torch.get_num_threads() // count))
    sys.exit(_join(main, cuda, local, first + local, world, url))


def _join(main: Callable[[], int], cuda: bool, local: int, rank: int, world: int, url: str) -> int:
    if cuda:
        torch.cuda.set_device(local)
    backend = "nccl" if cuda else "gloo"
    dist.init_process_group(backend, url, timeout=_TIMEOUT, world_size=world, rank=rank)
    status = main()
    # After a failure, NCCL would wait here for processes that are themselves waiting.
    if status == 0 or not cuda:
        _leave()
    return status


def _leave() -> None:
    """End the group's threads. One that frees a tensor while Python shuts down aborts the process.

    They end with the last reference to the group: the trainer holds one, and Detectron2 another.
    """
    gc.collect()
    dist.destroy_process_group()
    comm._get_global_gloo_group.cache_clear()
