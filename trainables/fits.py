"""A fit: everything that decides one training's result, as a frozen value."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import ceil
from typing import Any, Literal

from catchments.periods import YEAR, Period
from trainables.scaling import Scaler

NUMERICS = 2  # raise it with any change that alters what training gives, so that stored fits are not reused
LEAD = 730  # days of further warm-up for a long window, where the forcing has them; slow aquifers need it


def _key(value: Any) -> str:
    parts = [getattr(part, "key", part) for part in (getattr(value, field.name) for field in fields(value))]
    return hashlib.sha256(repr((NUMERICS, parts)).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Schedule:
    """How long and on what samples a fit trains. Each round ends with a validation."""

    rounds: int
    steps: int | None  # a round; None passes once over every observed day, in a random order
    batch: int  # windows in a step; with carried state, years of windows
    scored_days: int  # of each window, after its warm-up; with carried state, the most days that a window may have
    simulated_days: int | None  # of each window when simulating; None is one continuous run
    patience: int | None = None  # rounds without a better validation score before stopping
    cosine: bool = False  # the rate rises for 3% of the steps and then falls to zero; else it is constant
    averaging: float = 0  # share of the steps that the running mean of the weights spans
    optimiser: Literal["adam", "adadelta"] = "adam"
    gradient_norm: float | None = 1
    uniform: bool = False  # any gauge and first day are as likely as any other; else windows lie around observed days
    prediction_warm_up: int | None = None  # days; None is as in training
    turns: int = 0  # steps until a window's state is carried into the next, see `streams`; 0 warms each window up anew

    key = cached_property(_key)


@dataclass(frozen=True)
class Span:
    """Some gauges over some days."""

    gauges: tuple[str, ...]
    period: Period

    key = cached_property(_key)


@dataclass(frozen=True)
class Task:
    """What a fit learns from, is judged on and predicts. The points of a grid share one."""

    data: str  # the dataset's digest
    scaler: Scaler
    training: Span
    validation: Span | None = None  # without one, the last weights are kept
    predictions: tuple[Span, ...] = ()

    key = cached_property(_key)


@dataclass(frozen=True)
class Fit:
    model: str
    task: Task
    schedule: Schedule
    hidden_size: int
    dropout: float
    sequence_length: int
    learning_rate: float
    seed: int
    parent: "Fit | None" = None  # whose weights it starts from; those are then a candidate too
    modules: tuple[str, ...] | None = None  # the ones that learn; None is all
    until: int | None = None  # stop after this round of the schedule, and leave a checkpoint to go on from

    key = cached_property(_key)

    @property
    def whole(self) -> "Fit":
        """The fit of which this one is a prefix."""
        return self if self.until is None else replace(self, until=None)

    @property
    def rounds(self) -> int:
        return self.schedule.rounds if self.until is None else self.until

    @property
    def warm_up(self) -> int:
        """Days before the first scored one. A sequence-to-one window counts its scored day in its length."""
        return self.sequence_length - (self.schedule.scored_days == 1)

    @property
    def window(self) -> int:
        """The days of a training window, with any warm-up of its own. Gradients reach back no further."""
        if not self.schedule.turns:
            return self.warm_up + self.schedule.scored_days
        return ceil(self.sequence_length / ceil(self.sequence_length / self.schedule.scored_days))

    @property
    def batch(self) -> int:
        """Windows in a step. With carried state, shorter windows are more, so that a step costs the same."""
        in_a_year = min(YEAR / self.window, 8) if self.schedule.turns else 1
        return max(1, round(self.schedule.batch * in_a_year))

    @property
    def prediction_warm_up(self) -> int:
        return self.schedule.prediction_warm_up or self.warm_up

    @property
    def hyperparameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("hidden_size", "dropout", "sequence_length", "learning_rate")}

    @property
    def order(self) -> tuple[Any, ...]:
        """Breaks ties between equal scores. The key would not do: it changes with data that the fit never sees."""
        return tuple(self.hyperparameters.values())

    @cached_property
    def steps_per_round(self) -> int:
        """For a whole pass, an upper bound: it counts days without flow too."""
        training = self.task.training
        return self.schedule.steps or -(-len(training.gauges) * training.period.days // self.schedule.batch)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Fits of one shape can train in one pack."""
        schedule, scaler = self.schedule, self.task.scaler
        task = scaler.forcing.names, scaler.attributes.names, self.task.validation is None, len(self.task.predictions)
        return self.model, self.hidden_size, self.sequence_length, self.steps_per_round, schedule.key, task


@dataclass(frozen=True)
class Job:
    """A fit to train. Of those in one race, only the `places` with the best scores need their weights kept."""

    fit: Fit
    race: str = ""
    places: int = 1
    penalty: float = 0  # taken off its score in that race


@dataclass(frozen=True)
class Outcome:
    """How a fit ended. It outlives the fit's weights."""

    key: str
    score: float | None = None  # median validation NSE of the weights that were kept
    error: str | None = None
    best_round: int = 0
    steps: int = 0  # taken since the start of the schedule
    seconds: float = 0  # this fit's share of its worker's time
    device: str = ""
    # For each round: the steps taken by its end, its mean loss, and the validation score. Round 0 has no loss.
    history: Sequence[tuple[int, float | None, float | None]] = ()

    def rank(self, penalty: float = 0) -> tuple[bool, float]:
        """Sorts the best first and the failed last. `penalty` is taken off the score."""
        return self.error is not None, penalty - (self.score or 0)
