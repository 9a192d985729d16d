"""Finished fits, stored under their keys. Each file is written atomically, and a damaged one counts as absent."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from catchments.locations import Location
from trainables.fits import Fit, Outcome

Arrays = dict[str, np.ndarray]
Kind = Literal["weights", "checkpoints", "predictions"]


@dataclass(frozen=True)
class Cache:
    folder: Location

    def _file(self, kind: Kind, key: str, suffix: str = "safetensors") -> Location:
        return self.folder / kind / f"{key}.{suffix}"

    def keys(self, kind: Kind | Literal["outcomes"]) -> set[str]:
        return {name.partition(".")[0] for name in (self.folder / kind).names()}

    def read(self, kind: Kind, key: str) -> Arrays | None:
        try:
            return safetensors.numpy.load(self._file(kind, key).read())
        except (FileNotFoundError, SafetensorError):
            return None

    def write(self, kind: Kind, key: str, arrays: Arrays) -> None:
        contiguous = {name: np.asarray(values, order="C") for name, values in arrays.items()}
        self._file(kind, key).write(safetensors.numpy.save(contiguous))

    def write_weights(self, fit: Fit, weights: Arrays) -> None:
        """With JSON beside them that says how to use them."""
        about = {"model": fit.model, **fit.hyperparameters, "seed": fit.seed, "schedule": asdict(fit.schedule)}
        about |= {"parent": fit.parent and fit.parent.key, **asdict(fit.task)}
        self._file("weights", fit.key, "json").write(json.dumps(about, default=str).encode())
        self.write("weights", fit.key, weights)

    def prune(self, fit: Fit) -> None:
        """Remove what is large and can be trained again."""
        if fit.until is None:
            self._file("weights", fit.key).remove()
            self._file("weights", fit.key, "json").remove()
        self.drop_checkpoint(fit)

    def drop_checkpoint(self, fit: Fit) -> None:
        self._file("checkpoints", fit.whole.key).remove()

    def finish(self, outcome: Outcome) -> None:
        """Written last: a fit is finished when its outcome is stored."""
        (self.folder / "outcomes" / f"{outcome.key}.json").write(json.dumps(asdict(outcome)).encode())

    def outcome(self, fit: Fit) -> Outcome | None:
        try:
            outcome = Outcome(**json.loads((self.folder / "outcomes" / f"{fit.key}.json").read()))
        except (FileNotFoundError, ValueError):
            return None
        predicts = fit.task.predictions and fit.until is None and not outcome.error
        return None if predicts and self.read("predictions", fit.key) is None else outcome

    def outcomes(self, fits: Iterable[Fit]) -> list[Outcome | None]:
        if self.folder.is_local:
            return [self.outcome(fit) for fit in fits]
        with ThreadPoolExecutor(32) as pool:  # a bucket answers slowly, but many at once
            return list(pool.map(self.outcome, fits))
