"""Training many fits on one device: one by one on a CPU core, and on a GPU in packs that overlap on streams."""

import ctypes
import os
import platform
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from catchments.dataset import Dataset
from catchments.errors import InputError
from trainables import models, recurrence
from trainables.cache import Cache
from trainables.cost import Device
from trainables.fits import Job, Outcome
from trainables.pack import step_bytes
from trainables.trainer import Trainer
from trainables.windows import Resident

LANES = 12  # packs that train at once
MEMORY_SHARE = 0.4  # a pack holds its working memory twice: in its graph, and cached from before the capture


def _keep_freed_memory() -> None:
    """glibc hands large buffers back to the kernel after each step, and a third of the time goes to page faults."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(mmap_max, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)


def trainer_for(dataset: Dataset, cache: Cache, device: Device, checkpoint_seconds: float = 120) -> Trainer:
    """Also sets this process up for training."""
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", str(LANES))  # or streams queue behind one another
    torch.set_num_threads(1)  # more are no faster on an LSTM this small
    _keep_freed_memory()
    on_gpu = device == "gpu" and torch.cuda.is_available()
    if device == "gpu" and not on_gpu and not os.environ.get("FLOWKIN_DECLARED_GPUS"):
        raise InputError(f"A worker was given a GPU that torch {torch.__version__} cannot use. Install a CUDA build.")
    return Trainer(Resident(dataset, torch.device("cuda" if on_gpu else "cpu")), cache, checkpoint_seconds)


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
            yield outcomes


def pack_bytes(pack: Sequence[Job]) -> int:
    fit = pack[0].fit
    return len(pack) * step_bytes(fit, models.build(fit.model, fit.hidden_size, fit.task.scaler))


def packs(jobs: Sequence[Job], most_bytes: float) -> list[Sequence[Job]]:
    """Jobs of one shape together, in even packs within `most_bytes`; those that take longest alone come first."""
    shapes = defaultdict(list)
    for job in jobs:
        shapes[job.fit.shape].append(job)
    result: list[Sequence[Job]] = []
    for alike in shapes.values():
        count = -(-len(alike) // max(1, int(most_bytes // pack_bytes(alike[:1]))))
        result += [alike[part * len(alike) // count : (part + 1) * len(alike) // count] for part in range(count)]

    def duration(pack: Sequence[Job]) -> int:
        fit = pack[0].fit
        return fit.rounds * fit.steps_per_round * (fit.warm_up + fit.schedule.scored_days) * fit.hidden_size

    return sorted(result, key=duration, reverse=True)


@dataclass
class _Lane:
    """A stream, and the pack that is training on it."""

    stream: Any
    jobs: Sequence[Job] = ()
    needed_bytes: int = 0
    progress: Iterator[list[Outcome]] = field(default_factory=lambda: iter(()))
    seconds: float = 0  # its share of the wall clock


class Overlap:
    """Trains as many packs at once as the card's memory holds. Running out of it halves a pack."""

    def __init__(self, trainer: Trainer, jobs: Sequence[Job]) -> None:
        fused = recurrence.is_fused(trainer.resident.device)
        torch.cuda.synchronize()
        free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        self.trainer, self.room = trainer, free * MEMORY_SHARE * (1 if fused else 0.25)
        self.waiting = deque(packs(jobs, self.room / 2))
        self.lanes = [_Lane(torch.cuda.Stream()) for _ in range(LANES if fused else 1)]
        self.finished: set[str] = set()

    def outcomes(self) -> Iterator[list[Outcome]]:
        ticked = time.perf_counter()
        while busy := self._admit():
            for lane in busy:
                if not lane.stream.query():
                    continue
                now = time.perf_counter()
                for each in busy:
                    each.seconds += (now - ticked) / len(busy)
                ticked = now
                if outcomes := self._advance(lane, alone=len(busy) == 1):
                    self.finished.update(outcome.key for outcome in outcomes)
                    yield outcomes
            time.sleep(1e-4)

    def _admit(self) -> list[_Lane]:
        for lane in self.lanes:
            if self.waiting and not lane.jobs:
                used, needed = sum(other.needed_bytes for other in self.lanes), pack_bytes(self.waiting[0])
                if used and used + needed > self.room:
                    break
                lane.jobs, lane.needed_bytes = self.waiting.popleft(), needed
                lane.progress = self.trainer.train(lane.jobs, lambda lane=lane: lane.seconds)  # type: ignore[misc]
        return [lane for lane in self.lanes if lane.jobs]

    def _advance(self, lane: _Lane, alone: bool) -> list[Outcome]:
        failed = []
        try:
            with torch.cuda.stream(lane.stream):
                return next(lane.progress)
        except StopIteration:
            pass
        except torch.OutOfMemoryError:
            left = [job for job in lane.jobs if job.fit.key not in self.finished]
            if alone and len(lane.jobs) == 1:  # not stored, so that a larger card may try it
                failed = [Outcome(job.fit.key, error="out of GPU memory; try a smaller batch") for job in left]
            else:
                self.room = min(self.room, sum(other.needed_bytes for other in self.lanes)) / 2
                self.waiting.extendleft(packs(left, lane.needed_bytes / 2))
        lane.jobs, lane.needed_bytes = (), 0
        return failed
