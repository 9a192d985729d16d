"""Training many fits on one device: one by one on a CPU core, and overlapped on a GPU."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator, Sequence

import torch

from catchments.dataset import Dataset
from trainables import self_check
from trainables.cache import Cache
from trainables.cost import Device
from trainables.fits import Job, Outcome
from trainables.overlap import LANES, Overlap
from trainables.trainer import Trainer
from trainables.windows import Resident

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def _keep_freed_memory() -> None:
    """glibc hands large buffers back to the kernel after each step, and a third of the time goes to page faults."""
    if _GLIBC:
        trim_threshold, mmap_max = -1, -4
        _GLIBC.mallopt(mmap_max, 0)
        _GLIBC.mallopt(trim_threshold, 2**31 - 1)


def _release_freed_memory() -> None:
    """Between fits. The next may have buffers of other sizes, and a worker would grow with every shape."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def checked(device: Device) -> self_check.SelfCheck:
    """The device's self-check. A GPU's runs once, before anything else uses the card, and may raise UnusableGpu."""
    if device == "cpu":
        return self_check.check(torch.device("cpu"))
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", str(LANES))  # or streams queue behind one another
    # torch 2.13's fast launcher can call a compiled kernel that has been unloaded. Under a graph it saves nothing.
    os.environ["TORCHINDUCTOR_USE_FAST_TRITON_LAUNCHER"] = "0"
    if hasattr(config := sys.modules.get("torch._inductor.config"), "use_fast_triton_launcher"):
        config.use_fast_triton_launcher = False  # type: ignore[union-attr]  # it has read the variable already
    return self_check.check_gpu()


def torch_device(device: Device) -> torch.device:
    """A GPU is checked first. Tests of clusters declare GPUs that do not exist, and a CPU stands in for those."""
    if device == "cpu" or (os.environ.get("FLOWKIN_DECLARED_GPUS") and not torch.cuda.is_available()):
        return torch.device("cpu")
    checked("gpu")
    return torch.device("cuda")


def trainer_for(dataset: Dataset, cache: Cache, device: Device, checkpoint_seconds: float = 120) -> Trainer:
    """Also sets this process up for training."""
    torch.set_num_threads(1)  # more are no faster on an LSTM this small
    _keep_freed_memory()
    return Trainer(Resident(dataset, torch_device(device)), cache, checkpoint_seconds)


def run(trainer: Trainer, jobs: Sequence[Job]) -> Iterator[list[Outcome]]:
    """Train and store the jobs, yielding outcomes as they are stored. Pruned parents are trained again first."""
    parents = {job.fit.parent.key: job.fit.parent for job in jobs if job.fit.parent}
    if pruned := [Job(parent) for key, parent in parents.items() if trainer.cache.read("weights", key) is None]:
        yield from run(trainer, pruned)
    if trainer.resident.device.type == "cuda":
        yield from Overlap(trainer, jobs).outcomes()
    else:
        for job in jobs:
            torch.set_flush_denormal(True)  # a fading gradient is otherwise many times slower on a CPU
            try:
                outcomes = [outcome for some in trainer.train([job]) for outcome in some]
            finally:
                torch.set_flush_denormal(False)  # it holds for all of this thread's arithmetic, the caller's too
            _release_freed_memory()
            yield outcomes
