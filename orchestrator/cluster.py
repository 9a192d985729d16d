"""Joining a Ray cluster, or starting a private one that stays on loopback."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

from catchments.errors import InputError
from catchments.locations import Location
from orchestrator.progress import say
from trainables.cost import Device

PACKAGES = ("orchestrator", "trainables", "selection", "catchments")
LOOPBACK_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: no probe for an outward address, listeners on loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}
ALWAYS = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would build a new environment for each worker
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # runs resume from the cache, never from Tune's snapshot
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the searcher does the throttling
}


@dataclass(frozen=True)
class Cluster:
    device: Device
    is_private: bool
    most_workers: int | None = None

    def slots(self) -> int:
        """Trials that can run now. It changes as nodes come and go."""
        import ray

        slots = int(ray.cluster_resources().get(self.device.upper(), 0))
        return min(slots, self.most_workers or slots)

    def nodes(self) -> list[dict[str, Any]]:
        import ray

        return [node for node in ray.nodes() if node["Alive"]]

    def hardware(self) -> list[dict[str, float]]:
        shown = ("CPU", "GPU", "memory", "accelerator_type")
        return [
            {name: amount for name, amount in node["Resources"].items() if name.startswith(shown)}
            for node in self.nodes()
        ]

    def require_shared(self, marker: Location) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        if len(nodes := self.nodes()) < 2:
            return
        check = ray.remote(num_cpus=0)(unshared)
        places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
        for problem in ray.get([check.options(scheduling_strategy=place).remote(marker) for place in places]):
            if problem:
                raise InputError(problem)


def unshared(marker: Location) -> str | None:
    """What is wrong if this node cannot see a file that the driver has just written."""
    try:
        reason = None if marker.exists() else "it sees another folder there"
    except (OSError, InputError) as error:
        reason = str(error)
    return reason and (
        f"A node of the cluster does not share {Location(marker.root)}: {reason}. "
        "Put the output in a bucket (s3://...) or on a disk that every node mounts."
    )


def _can_add_gpus() -> bool:
    from ray._private.state import state

    config = state.get_cluster_config()
    return bool(config) and any(group.resources.get("GPU") and group.max_count for group in config.node_group_configs)


def _choose(asked: str, is_private: bool) -> Device:
    import ray

    resources = ray.cluster_resources()
    if is_private:
        usable = bool(resources.get("GPU")) and not version("torch").endswith("+cpu")
        reason = "the installed torch is a CPU build" if resources.get("GPU") else "Ray finds none"
        if asked == "gpu" and not usable:
            raise InputError(f"Cannot train on a GPU: {reason}.")
        if asked == "auto" and resources.get("GPU") and not usable:
            say(f"This machine's GPU stays idle: {reason}.")
        return "gpu" if usable and asked != "cpu" else "cpu"
    if asked == "cpu":
        return "cpu"
    if asked == "gpu" or resources.get("GPU") or not resources.get("CPU") or _can_add_gpus():
        return "gpu"
    say("The cluster has no GPU and declares none that it could add, so CPUs train. To wait for GPUs: --device gpu.")
    return "cpu"


def _start_private(stack: ExitStack, data_bytes: int, workers: int | None) -> None:
    stack.enter_context(patch.dict(os.environ, LOOPBACK_ONLY))
    import ray

    # The first setting is read when Ray is imported, which the caller may have done already. And no setting keeps
    # the API server from asking three clouds' metadata addresses where it runs, so that server is never started.
    stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    stack.enter_context(patch("ray._private.services.start_api_server", return_value=(None, None)))
    # Not under TMPDIR, which can be too long a path for Ray's sockets.
    folder = tempfile.TemporaryDirectory(
        prefix="fk", dir="/tmp" if os.name == "posix" else None, ignore_cleanup_errors=True
    )
    ray.init(
        address="local",
        num_cpus=workers,
        include_dashboard=False,
        object_store_memory=int(1.2 * data_bytes) + 2**28,
        log_to_driver=False,
        logging_level=logging.ERROR,
        _temp_dir=stack.enter_context(folder),
    )


def _join() -> None:
    import ray

    # A job brings its own code. Any other driver sends this flowkin along, so that all nodes run the same one.
    root = Path(__file__).parent.parent
    in_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    environment = None if in_job else {"py_modules": [str(root / package) for package in PACKAGES]}
    try:
        ray.init(runtime_env=environment, log_to_driver=False, logging_level=logging.ERROR)
    except ConnectionError as error:
        raise InputError(f"Cannot join the Ray cluster at {os.environ['RAY_ADDRESS']}: {error}") from None


@contextmanager
def connect(device: str, data_bytes: int, workers: int | None = None) -> Iterator[Cluster]:
    """The cluster that this process is already part of, the one at RAY_ADDRESS, or a new private one."""
    import sys

    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, ALWAYS))
        joined = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        is_private = not joined and os.environ.get("RAY_ADDRESS", "local") in ("", "local")
        if not joined:
            _start_private(stack, data_bytes, workers) if is_private else _join()
            stack.callback(sys.modules["ray"].shutdown)
        yield Cluster(_choose(device, is_private), is_private, workers)
