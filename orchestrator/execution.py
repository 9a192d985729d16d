"""Training whatever a graph still lacks."""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from catchments.dataset import Dataset
from catchments.errors import InputError
from orchestrator.cluster import connect
from orchestrator.design import Case
from orchestrator.graph import Graph, Node
from trainables.cache import Cache
from trainables.cost import Device


@dataclass(frozen=True)
class Compute:
    device: Literal["auto", "cpu", "gpu"] = "auto"
    workers: int | None = None  # at most this many trials at once
    checkpoint_seconds: float = 120

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "gpu"):
            raise InputError(f'The device is "auto", "cpu" or "gpu", not "{self.device}".')
        if self.workers is not None and self.workers < 1:
            raise InputError(f"A run needs at least one worker, not {self.workers}.")


@contextmanager
def pruning_graph(cases: list[Case], cache: Cache) -> Iterator[Graph]:
    """A graph whose losers are pruned in the background, since each removal from a bucket is a request."""
    with ThreadPoolExecutor(1 if cache.folder.is_local else 16) as background:
        yield Graph(cases, cache, lambda losers: background.map(cache.prune, losers))


def execute(
    graph: Graph, dataset: Dataset, cache: Cache, compute: Compute, watch: Callable[[list[Node]], None],
    record: dict[str, Any],
) -> None:  # fmt: skip
    """On Ray Tune, which does not start if nothing is left to train. The hardware goes into `record`."""
    if graph.is_finished:
        return
    data_bytes = sum(values.nbytes for values in (dataset.forcing, dataset.flow, dataset.unbroken))
    with connect(compute.device, data_bytes, compute.workers) as cluster:
        import ray

        from orchestrator import trial, tuning

        marker = cache.folder / f".run-{uuid.uuid4().hex}"
        marker.write(b"")
        try:
            cluster.require_shared(marker)
            record["hardware"] = cluster.hardware()
            place = trial.Workplace(ray.put(dataset), cache, marker, cluster.device, compute.checkpoint_seconds)
            tuning.run(graph, cluster, place, watch)
            record["hardware"] = max(record["hardware"], cluster.hardware(), key=len)
        finally:
            marker.remove()


def execute_here(
    graph: Graph, dataset: Dataset, cache: Cache, device: Device, watch: Callable[[list[Node]], object] = len
) -> None:
    """In this process, for work too small to be worth starting Ray."""
    from trainables.runner import run, trainer_for

    trainer = trainer_for(dataset, cache, device)
    while graph.has_ready:
        for outcomes in run(trainer, graph.take(inf)):
            watch([node for outcome in outcomes if (node := graph.finish(outcome))])
