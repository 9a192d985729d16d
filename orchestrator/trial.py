"""What a Tune trial does on its worker. Actors are reused, so the data reach the device once for each."""

import errno
import os
import pickle
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import ray
from ray import tune

from catchments.errors import InputError
from catchments.locations import Location
from orchestrator.cluster import unshared
from trainables.cache import Cache
from trainables.cost import Device

if TYPE_CHECKING:
    from trainables.trainer import Trainer


@dataclass(frozen=True)
class Workplace:
    """The same for every trial of a run."""

    dataset: Any  # a reference into Ray's object store, which sends it to each node once
    cache: Cache
    marker: Location  # written by the driver beside the cache
    device: Device
    checkpoint_seconds: float


FATAL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)  # no retry will mend these
_trainers: dict[Location, "Trainer"] = {}


def _trainer(place: Workplace) -> "Trainer":
    from trainables.runner import trainer_for

    if place.marker not in _trainers:
        _trainers.clear()
        _trainers[place.marker] = trainer_for(
            ray.get(place.dataset), place.cache, place.device, place.checkpoint_seconds
        )
    return _trainers[place.marker]


def train(config: dict[str, Any], place: Workplace) -> None:
    """Reports "outcomes" as they are stored; "fatal" ends the run, and "error" is a reason to retry the trial."""
    if place.marker not in _trainers and (problem := unshared(place.marker)):
        tune.report({"fatal": problem})
        return
    from trainables.runner import run

    jobs = pickle.loads(config["jobs"])  # made by this run's driver
    try:
        stored = place.cache.outcomes(job.fit for job in jobs)  # by an earlier attempt
        if any(stored):
            tune.report({"outcomes": [asdict(outcome) for outcome in stored if outcome]})
        for outcomes in run(_trainer(place), [job for job, outcome in zip(jobs, stored) if not outcome]):
            tune.report({"outcomes": [asdict(outcome) for outcome in outcomes]})
    except InputError as error:
        tune.report({"fatal": str(error)})
    except Exception as error:
        if isinstance(error, OSError) and error.errno in FATAL:
            tune.report({"fatal": f"Cannot write to {place.cache.folder}: {os.strerror(error.errno)}."})
        else:
            tune.report({"error": f"{type(error).__name__}: {error}".rstrip(".")})
        raise  # which ends this worker: after an error in CUDA, a process cannot use its GPU again
