"""The `fast` and `paper` recipes, as schedules for the one trainer."""

from dataclasses import dataclass, replace
from typing import Literal

from trainables.fits import Schedule, Span

Recipe = Literal["fast", "paper"]
Stage = Literal["pre-training", "fine-tuning", "local"]  # local: on the target alone, from random weights

YEAR = 365
FAST_ROUNDS = 10


@dataclass(frozen=True)
class Budget:
    """A user's limits on one stage; None leaves the recipe's own."""

    steps: int | None = None  # fast
    epochs: int | None = None  # paper
    batch: int | None = None
    patience: int | None = None


def _paper(stage: Stage, budget: Budget) -> Schedule:
    epochs, patience = (50, 10) if stage == "pre-training" else (200, 30)
    return Schedule(budget.epochs or epochs, None, 256, scored_days=1, simulated_days=1, patience=patience)


def _fast(stage: Stage, budget: Budget, training: Span) -> Schedule:
    gauges = len(training.gauges)
    if stage != "pre-training":
        steps, batch = 100 if stage == "fine-tuning" else 300, min(16, max(1, training.period.days // YEAR))
    elif gauges <= 40:
        steps, batch = 1000 + 500 * max(gauges - 10, 0) // 30, 16
    else:
        steps, batch = min(4000, 1500 + 250 * (gauges // 60)), 32 if gauges <= 120 else 64 if gauges <= 300 else 128
    steps = budget.steps or steps
    rounds = min(FAST_ROUNDS, steps)
    return Schedule(
        rounds,
        round(steps / rounds),
        batch,
        scored_days=max(2, min(YEAR, training.period.days)),
        simulated_days=None,
        cosine=True,
        averaging=0.05,
    )


def schedule(recipe: Recipe, stage: Stage, training: Span, budget: Budget | None = None) -> Schedule:
    budget = budget or Budget()
    own = _paper(stage, budget) if recipe == "paper" else _fast(stage, budget, training)
    return replace(own, batch=budget.batch or own.batch, patience=budget.patience or own.patience)
