"""Running a graph of fits as one Ray Tune experiment."""

import logging
import pickle
import tempfile
import time
from collections.abc import Callable
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from catchments.errors import InputError
from orchestrator import trial
from orchestrator.cluster import Cluster
from orchestrator.graph import Graph, Node
from orchestrator.progress import say
from trainables import cost
from trainables.fits import Outcome

# A GPU needs thousands of fits at once to be busy. On a core, more than one only saves Tune's overhead.
TRIAL_SECONDS = {"gpu": 90, "cpu": 2}
RETRIES = 5


class PackSearcher(Searcher):
    """Hands out ready fits, shared evenly between the free workers."""

    def __init__(self, graph: Graph, cluster: Cluster, watch: Callable[[list[Node]], None]) -> None:
        super().__init__()
        self.graph, self.cluster, self.watch = graph, cluster, watch
        self.fatal: str | None = None
        self._running: dict[str, list[str]] = {}
        self._errors: dict[str, str] = {}
        self._slots, self._counted = -1, 0.0

    def _count_slots(self) -> int:
        if time.monotonic() - self._counted > 1:
            slots, self._counted = self.cluster.slots(), time.monotonic()
            if slots != self._slots:
                unit = "GPU" if self.cluster.device == "gpu" else "CPU core"
                say(
                    f"Training on {slots} {unit}{'s' * (slots > 1)}."
                    if slots
                    else f"Waiting for the cluster to add a {unit}."
                )
            self._slots = slots
            self.watch([])
        return self._slots

    def suggest(self, trial_id: str) -> Any:
        if self.graph.is_finished:
            return Searcher.FINISHED
        slots = max(self._count_slots(), 1)
        free = slots - len(self._running)
        # Trials beyond the slots stay pending, which is how an autoscaler learns that more nodes are wanted.
        spare = 0 if self.cluster.is_private or self.cluster.most_workers else max(2, slots // 4)
        largest = TRIAL_SECONDS[self.cluster.device] / cost.SECONDS[self.cluster.device]
        if not self.graph.has_ready or free <= (-spare if self.graph.ready_work > largest else 0):
            return None
        jobs = self.graph.take(min(largest, self.graph.ready_work / max(free, 1)))
        self._running[trial_id] = [job.fit.key for job in jobs]
        return {"jobs": pickle.dumps(jobs)}  # as bytes, or Tune would copy and flatten every fit

    def _finish(self, outcomes: list[Outcome]) -> None:
        self.watch([node for outcome in outcomes if (node := self.graph.finish(outcome))])

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self.fatal = self.fatal or result.get("fatal")
        if "error" in result:
            self._errors[trial_id] = result["error"]
            say(f"A trial failed, and is tried up to {RETRIES} times more: {result['error']}")
        self._finish([Outcome(**outcome) for outcome in result.get("outcomes", ())])

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        keys, reason = self._running.pop(trial_id, []), self._errors.pop(trial_id, "its worker was lost")
        if not self.fatal:
            # These failures are not stored, so the next run tries them again.
            self._finish([Outcome(key, error=reason) for key in keys if not self.graph.nodes[key].outcome])

    def save(self, checkpoint_path: str) -> None:
        """Nothing: the cache is the record."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its settings for a restore that is never used, and procedures cannot be pickled


class _Fatal(tune.Stopper):
    def __init__(self, searcher: PackSearcher) -> None:
        self.searcher = searcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.searcher.fatal is not None


def run(
    graph: Graph,
    cluster: Cluster,
    place: trial.Workplace,
    watch: Callable[[list[Node]], None],
    train: Callable[[dict[str, Any], trial.Workplace], None] = trial.train,
) -> None:
    """Train until the graph is finished. `watch` is given fits as they end, and is called at least every second."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    searcher = PackSearcher(graph, cluster, watch)
    # A GPU trial claims no core, so that a node's GPUs all work however few cores it has.
    resources = {"cpu": 0.0, "gpu": 1.0} if cluster.device == "gpu" else {"cpu": 1.0}

    def pack(config: dict[str, Any]) -> None:
        train(config, place)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        tune.Tuner(
            tune.with_resources(pack, resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher, num_samples=-1, reuse_actors=True, trial_dirname_creator=lambda t: t.trial_id
            ),
            run_config=tune.RunConfig(
                name="flowkin",
                storage_path=folder,
                verbose=0,
                stop=_Fatal(searcher),
                failure_config=tune.FailureConfig(max_failures=RETRIES),
            ),
        ).fit()
    if searcher.fatal:
        raise InputError(f"{searcher.fatal} Finished fits are kept, and the same command resumes.")
