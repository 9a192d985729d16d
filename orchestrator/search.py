"""Ways to find the best hyperparameters. Each is a procedure over keyed fits, so replaying it resumes it."""

from collections.abc import Callable
from math import ceil
from typing import Any

from orchestrator.design import Procedure, Race, Standings
from orchestrator.settings import Study
from trainables.fits import Fit

Candidate = Callable[..., Fit]  # of a grid point's hyperparameters

# The share of the schedule that a rung trains, and by what factor it thins the field, but to no fewer than how many.
RUNGS = ((0.1, 6, 3), (0.3, 5, 1))
OPTUNA_BATCH = 6  # proposals that train at once; the first batch is random


def grid(study: Study, stage: str, candidate: Candidate) -> Procedure:
    return (yield Race(stage, [candidate(**point) for point in study.grid.points()]))[0]


def halving(study: Study, stage: str, candidate: Candidate) -> Procedure:
    """The survivors go on along the same schedule, so the winner is exactly the fit that `grid` would have made."""
    points, done = study.grid.points(), 0
    rounds = candidate(**points[0]).rounds
    for share, factor, fewest in RUNGS if len(points) > 4 else ():
        until, places = ceil(share * rounds), max(fewest, ceil(len(points) / factor))
        if done < until < rounds:
            standings = yield Race(stage, [candidate(**point, until=until) for point in points], places, done)
            points, done = [fit.hyperparameters for fit, outcome in standings[:places] if not outcome.error], until
            if not points:
                return standings[0]
    return (yield Race(stage, [candidate(**point) for point in points], head_start=done))[0]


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
