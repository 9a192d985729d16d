"""The `fast` and `paper` recipes, as defaults for a study and schedules for the one trainer."""

from dataclasses import dataclass, replace
from math import ceil, log
from typing import Literal

from catchments.periods import YEAR, Period
from trainables import models
from trainables.fits import Schedule, Span
from trainables.models.spec import Form

Recipe = Literal["fast", "paper"]
Stage = Literal["pre-training", "fine-tuning", "local"]  # local: on the target alone, from random weights

FAST_ROUNDS = 10
ADAPTATION_RATE = 0.1  # as a share of the rate at which the all-source model trained
TURNS = 10  # see `streams`
SEASON = 92  # days
SIMULATED_DAYS = 1096  # by one window; over decades, an LSTM's cell state drifts beyond what it was trained on
LONG_WARM_UP = 3287  # days before the ungauged study predicts, as in its paper


@dataclass(frozen=True)
class StudyDefaults:
    """For the keys that a study file leaves to its recipe."""

    members: int
    search: Literal["grid", "halving"]
    scaling: Literal["pool", "sources"]
    learning_rates: tuple[float, ...]  # of pre-training, and of the target alone
    fine_tuning_rates: tuple[float, ...]
    unvalidated_rates: tuple[float, ...]  # of fine-tuning, where the target has no validation period
    fine_tuning_dropout: float | None  # None keeps the pre-trained model's


DEFAULTS: dict[Recipe, StudyDefaults] = {
    "fast": StudyDefaults(3, "halving", "pool", (1e-2, 3e-3), (1e-4, 3e-4, 1e-3, 3e-3), (1e-3,), 0.2),
    "paper": StudyDefaults(1, "grid", "sources", (1e-3, 1e-4), (5e-3, 5e-4), (5e-4,), None),
}
# At gauges that no fit sees, more members gain more than longer training does.
REGIONAL_MEMBERS: dict[Recipe, int] = {"fast": 5, "paper": 1}
_REGIONAL: dict[Recipe, Form] = {"fast": "regional fast", "paper": "regional paper"}


@dataclass(frozen=True)
class Budget:
    """A user's limits on one stage; None leaves the recipe's own."""

    steps: int | None = None  # fast
    epochs: int | None = None  # paper
    batch: int | None = None
    patience: int | None = None


def variant(recipe: Recipe, model: str, regional: bool = False) -> str:
    """The form in which a fit trains `model`. `regional` is for gauges that the fit never sees."""
    spec = models.find(model)
    return spec.forms.get(_REGIONAL[recipe] if regional else recipe, spec.name)


def _scored_days(period: Period) -> int:
    return max(2, min(YEAR, period.days))


def _simulated_days(model: str) -> int | None:
    return None if models.find(model).is_bounded else SIMULATED_DAYS


def _windows(period: Period) -> int:
    """As many as there are years, since a short record holds no more that differ."""
    return min(16, max(1, period.days // YEAR))


def steps_an_epoch(gauges: int, days: int, batch: int) -> int:
    """Of Feng et al. (2023): enough random windows of a year that each day is drawn with a chance of 99%."""
    share = batch * YEAR / (gauges * days)
    return ceil(log(0.01) / log(1 - share)) if share < 1 else 1


def _paper(stage: Stage, budget: Budget, training: Span, model: str) -> Schedule:
    epochs, patience = (50, 10) if stage == "pre-training" else (200, 30)
    if not models.find(model).scores_last_day:
        batch = budget.batch or (100 if stage == "pre-training" else _windows(training.period))
        steps = steps_an_epoch(len(training.gauges), training.period.days, batch)
        return Schedule(
            budget.epochs or epochs, steps, batch, _scored_days(training.period), _simulated_days(model), patience
        )
    return Schedule(budget.epochs or epochs, None, 256, scored_days=1, simulated_days=1, patience=patience)


def _fast(stage: Stage, budget: Budget, training: Span, model: str) -> Schedule:
    gauges = len(training.gauges)
    if stage == "fine-tuning":
        return fine_tuning(budget.steps or 50, training.period, model, rounds=5)
    if stage == "local":
        return annealed(budget.steps or 300, _years(training.period), training.period, model, turns=1)
    if gauges <= 40:
        steps, batch = 1000 + 500 * max(gauges - 10, 0) // 30, 8
    else:
        steps, batch = min(8000, 1500 + 650 * (gauges // 60)), 8 if gauges <= 120 else 16 if gauges <= 300 else 32
    return annealed(budget.steps or steps, batch, training.period, model)


def _years(period: Period) -> int:
    """A batch for one gauge: its record and a year of warm-up, since it holds no more that differ."""
    return min(8, max(1, round(period.days / YEAR)) + 1)


def annealed(
    steps: int, batch: int, period: Period, model: str, rounds: int = FAST_ROUNDS, turns: int = TURNS
) -> Schedule:
    """The fast recipe's schedule. For a model that carries no state, each window is a warm-up and a scored year."""
    rounds, simulated = min(rounds, steps), _simulated_days(model)
    each, longest = round(steps / rounds), max(2, period.days)
    if not models.find(model).carries_state:
        longest, turns = _scored_days(period), 0
    return Schedule(rounds, each, batch, longest, simulated, cosine=True, averaging=0.05, turns=min(turns, each))


def fine_tuning(steps: int, period: Period, model: str, rounds: int) -> Schedule:
    """The seasons of one record run side by side, which takes a quarter of the time of one after another."""
    own = annealed(steps, _years(period), period, model, rounds, turns=1)
    return replace(own, scored_days=min(own.scored_days, SEASON)) if own.turns else own


def _within(own: Schedule, budget: Budget) -> Schedule:
    return replace(own, batch=budget.batch or own.batch, patience=budget.patience or own.patience)


def schedule(
    recipe: Recipe, stage: Stage, training: Span, budget: Budget | None = None, model: str = "lstm"
) -> Schedule:
    budget = budget or Budget()
    own = _paper(stage, budget, training, model) if recipe == "paper" else _fast(stage, budget, training, model)
    return _within(own, budget)


def adaptation(recipe: Recipe, closest: Span, budget: Budget, model: str) -> Schedule:
    """An all-source model's further training for one target: that of a pre-training on its `closest` sources.

    An epoch has as many windows as those have days, however many sources the windows are drawn from.
    """
    own = schedule(recipe, "pre-training", closest, budget, model)
    return replace(own, steps=own.steps or ceil(len(closest.gauges) * closest.period.days / own.batch))


def regional_hyperparameters(recipe: Recipe, model: str) -> dict[str, float]:
    """For the ungauged study, which has no flow of its targets to search with."""
    if recipe == "paper":
        hidden_size, dropout, learning_rate = 256, 0.5, 1.0
    else:
        own = models.find(model).defaults
        hidden_size, dropout, learning_rate = own.hidden_size, own.dropout, own.learning_rate
    return {"hidden_size": hidden_size, "dropout": dropout, "sequence_length": YEAR, "learning_rate": learning_rate}


def regional_schedule(
    recipe: Recipe, model: str, gauges: int, period: Period, budget: Budget, prediction_warm_up: int | None = None
) -> Schedule:
    """For the ungauged study."""
    defaults = models.find(model).defaults
    if recipe == "paper":
        batch = budget.batch or 100
        epochs, steps = budget.epochs or defaults.paper_epochs, steps_an_epoch(gauges, period.days, batch)
        own = Schedule(
            epochs, steps, batch, _scored_days(period), None, optimiser="adadelta", gradient_norm=None, uniform=True
        )
    else:
        steps = max(1000, round(min(20 * gauges, 8000) * defaults.share_of_steps))
        own = annealed(budget.steps or steps, 12, period, model)
    return replace(_within(own, budget), prediction_warm_up=prediction_warm_up)
