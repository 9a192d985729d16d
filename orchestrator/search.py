"""Ways to find the best hyperparameters. Each is a procedure over keyed fits, so replaying it resumes it."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any

from orchestrator.design import Procedure, Race, Standings
from orchestrator.settings import Study
from trainables import cost
from trainables.fits import Fit

Candidate = Callable[..., Fit]  # of a grid point's hyperparameters

RUNGS = (0.1, 0.3)  # shares of the schedule
QUOTA = 0.25  # of the grid's work; the costlier the leaders, the fewer of them go on
SMALL_GRID = 12  # a grid of fewer points gets the quota of this many
OPTUNA_BATCH = 6  # proposals that train at once; the first batch is random


def grid(study: Study, stage: str, candidate: Candidate) -> Procedure:
    return (yield Race(stage, [candidate(**point) for point in study.grid.points()]))[0]


def _field(leaders: list[Fit], middle: float, allowance: float) -> tuple[int, int]:
    """How many of the leaders can train for the `middle` share of their schedule, and how many of those to its end."""
    works = [cost.work(fit.whole) for fit in leaders]

    def affordable(entrants: int, finalists: int) -> bool:
        costliest = sorted(works[:entrants])[-finalists:]
        return middle * sum(works[:entrants]) + (1 - middle) * sum(costliest) <= allowance

    entrants = max((count for count in range(1, len(works) + 1) if affordable(count, 1)), default=1)
    return entrants, 2 if entrants > 3 and affordable(entrants, 2) else 1


def halving(study: Study, stage: str, candidate: Candidate) -> Procedure:
    """The survivors follow the same schedule, so the winner is exactly the fit that `grid` would have made."""
    fits = [candidate(**point) for point in study.grid.points()]
    rounds = fits[0].rounds
    first, second = (ceil(share * rounds) for share in RUNGS)
    if len(fits) <= 4 or first == rounds:
        return (yield Race(stage, fits))[0]
    # No place is kept: training the few survivors' first rung again is cheaper than storing every point's state.
    standings = yield Race(stage, [replace(fit, until=first) for fit in fits], places=0)
    leaders = [fit.whole for fit, outcome in standings[: max(3, len(fits) // 9)] if not outcome.error]
    if not leaders:
        return standings[0]
    mean_work = sum(map(cost.work, fits)) / len(fits)
    allowance = (QUOTA - RUNGS[0]) * mean_work * max(len(fits), SMALL_GRID)
    entrants, finalists = _field(leaders, second / rounds, min(allowance, (1 - first / rounds) * mean_work * len(fits)))
    if entrants == 1 or second in (first, rounds):
        return (yield Race(stage, leaders[:finalists]))[0]
    standings = yield Race(stage, [replace(fit, until=second) for fit in leaders[:entrants]], finalists)
    if not (leaders := [fit.whole for fit, outcome in standings[:finalists] if not outcome.error]):
        return standings[0]
    return (yield Race(stage, leaders, head_start=second))[0]


def tpe(study: Study, stage: str, candidate: Candidate) -> Procedure:
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    dropouts, rates = study.grid.dropout, study.grid.learning_rate or ()
    space: dict[str, Any] = {
        # These two decide a pack's shape: with any value allowed, no two fits would share a pack.
        "hidden_size": CategoricalDistribution(study.grid.hidden_size),
        "sequence_length": CategoricalDistribution(study.grid.sequence_length),
        "dropout": FloatDistribution(min(dropouts), max(dropouts)),
        "learning_rate": FloatDistribution(min(rates), max(rates), log=True),
    }
    seed = candidate(**study.grid.points()[0]).seed
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=OPTUNA_BATCH, constant_liar=True)
    search = optuna.create_study(direction="maximize", sampler=sampler)
    best: Standings = []
    for first in range(0, study.trials, OPTUNA_BATCH):
        trials = [search.ask(space) for _ in range(min(OPTUNA_BATCH, study.trials - first))]
        # Rounded, so that a key does not hang on the last bits of a proposal.
        points = [{name: type(value)(float(f"{value:.4g}")) for name, value in t.params.items()} for t in trials]
        fits = [candidate(**point) for point in points]
        standings = yield Race(stage, list({fit.key: fit for fit in fits + [fit for fit, _ in best]}.values()))
        scores = {fit.key: outcome.score for fit, outcome in standings}
        for trial, fit in zip(trials, fits):
            search.tell(trial, float("-inf") if (score := scores[fit.key]) is None else score)
        best = standings[:1]
    return best[0]


SEARCHES = {"grid": grid, "halving": halving, "optuna": tpe}


def search(study: Study, stage: str, candidate: Candidate) -> Procedure:
    return SEARCHES[study.search or "grid"](study, stage, candidate)
