"""Ray Tune itself, on a private Ray with declared GPUs, and trials that only pretend to train."""

import errno
import os
import pickle
import signal
import time
from dataclasses import asdict
from unittest.mock import patch

import pytest

import flowkin
from catchments.errors import InputError
from catchments.locations import Location
from catchments.store import Store
from orchestrator import cluster, running
from orchestrator.execution import Compute
from orchestrator.graph import Graph
from orchestrator.ray_start import private_ray
from orchestrator.study_file import load
from tests.orchestrator.processes import NO_SUCH_GPUS, NOT_NICE, PATIENCE, wait_until
from tests.orchestrator.races import racing
from tests.orchestrator.studies import finished, study
from trainables.cache import Cache
from trainables.fits import Outcome

LONG = 10**6  # steps that make one fit fill a trial


@pytest.fixture(scope="module")
def ray():
    with patch.dict(os.environ, NO_SUCH_GPUS | NOT_NICE), private_ray(cpus=1, gpus=2):
        import ray

        yield ray


@pytest.fixture
def tuned(ray, tmp_path):
    """Runs a case whose fits each call `work(number)`. Gives the id of the process that ended each fit."""
    from orchestrator import trial, tuning

    def run(case, work=int, watch=len):
        def train(config, place):
            for job in pickle.loads(config["jobs"]):
                work(job.fit.seed)
                ray.tune.report({"outcomes": [asdict(Outcome(job.fit.key, 0, device=str(os.getpid())))]})

        graph, folder = Graph([case], None), Location.of(tmp_path)
        place = trial.Workplace(None, Cache(folder), folder, "gpu", 0)
        tuning.run(graph, cluster.Cluster("gpu", True), place, watch, train)
        assert graph.is_finished
        return {node.job.fit.seed: int(node.outcome.device) for node in graph.nodes.values()}

    return run


@pytest.fixture
def meet(tmp_path):
    """Holds an even-numbered fit and the next until both have started, which takes two workers."""

    def meet(number):
        (tmp_path / str(number)).touch()
        deadline = time.monotonic() + PATIENCE
        while not (tmp_path / str(number ^ 1)).exists() and time.monotonic() < deadline:
            time.sleep(0.01)

    return meet


def test_workers_stay_warm_between_waves(tuned, meet):
    def work(number):
        meet(number)
        time.sleep(0.3 * (number % 2))

    assert len(set(tuned(racing([0, 1], [2, 3], [4, 5]), work).values())) == 2


def test_a_gpu_that_comes_late_gets_work_though_trials_end_faster_than_a_worker_starts(ray, tuned):
    from ray.util.placement_group import placement_group, remove_placement_group

    taken, ended = placement_group([{"GPU": 1}]), []
    ray.get(taken.ready())

    def watch(nodes):
        ended.extend(node.outcome.device for node in nodes)
        if nodes and len(ended) == 3:
            remove_placement_group(taken)
        if len(set(ended)) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuned(racing(range(1000), steps=LONG), lambda number: time.sleep(0.05), watch)
    assert 0 < ended.count(ended[0]) < 990  # and not only once the first worker ran out of fits
    # An interrupted run leaves nothing behind on a cluster that outlives it.
    wait_until(lambda: ray.available_resources().get("GPU") == 2)


def test_a_worker_that_dies_while_idle_fails_no_fit(tuned, meet, tmp_path):
    def work(number):
        meet(number)
        while number == 1 and not (tmp_path / "killed").exists():
            time.sleep(0.01)

    def watch(nodes):
        for node in nodes:
            if node.job.fit.seed == 0:
                idle.append(int(node.outcome.device))
        if len(idle) == 1 and not nodes:
            seen.append(None)
            if len(seen) == 2:  # a second on, when its trial has ended
                os.kill(idle[0], signal.SIGKILL)
                (tmp_path / "killed").touch()

    idle, seen = [], []
    workers = tuned(racing([0, 1], [2, 3]), work, watch)
    assert workers[1] in (workers[2], workers[3])
    assert len(set(workers.values())) == 3


def test_an_error_on_the_driver_is_not_wrapped_by_tune(tuned):
    def watch(nodes):
        if nodes:
            raise OSError(errno.ENOSPC, "full")

    with pytest.raises(OSError, match="full"):
        tuned(racing([0], [1]), watch=watch)


def test_a_full_disk_on_a_worker_ends_the_run_and_keeps_its_fits(ray, tiny_store, tmp_path):
    class Filling(Cache):
        def write(self, kind, key, arrays):
            if kind == "predictions":
                raise OSError(errno.ENOSPC, "full")
            super().write(kind, key, arrays)

    out, design = Location.of(tmp_path), load(study()).design(Store.open(tiny_store))
    with pytest.raises(InputError, match=r"Cannot write to .*cache: No space left on device\. Finished fits are kept"):
        running.run(design, out, Filling(out / "cache"), Compute("cpu"))
    assert len(finished(tmp_path)) == flowkin.plan(study(), tiny_store, out).done == 1


def test_a_gpu_that_torch_cannot_use_is_not_replaced_by_a_cpu(ray, tiny_store, tmp_path):
    with pytest.raises(InputError, match=r"GPU that torch .* cannot use"):
        flowkin.run(study(), tiny_store, tmp_path)
    assert not finished(tmp_path)


@pytest.mark.parametrize(("can_add", "device"), [({}, "cpu"), ({"GPU": 4}, "gpu")])
def test_a_cluster_with_cores_waits_for_gpus_that_its_autoscaler_can_add(ray, monkeypatch, can_add, device, capsys):
    from ray.core.generated.autoscaler_pb2 import ClusterConfig

    config = ClusterConfig(node_group_configs=[{"resources": {"CPU": 8} | can_add, "max_count": 2, "name": "workers"}])
    ray._private.worker.global_worker.gcs_client.report_cluster_config(config.SerializeToString())
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 4})
    with cluster.connect("auto", 0) as joined:
        assert joined.device == device
    assert ("CPUs train" in capsys.readouterr().err) == (device == "cpu")
