"""Rough costs of fits, for sizing trials and for telling users how long to expect."""

from typing import Literal

from trainables.fits import Fit

Device = Literal["cpu", "gpu"]

# For one unit of work, on one server core and on a busy H100.
SECONDS: dict[Device, float] = {"cpu": 4.9e-6, "gpu": 1.5e-9}


def work(fit: Fit, head_start: int = 0) -> float:
    """In days of one window, forward and backward, at hidden size 64. It ignores early stopping."""
    days = max(fit.schedule.batch, 4) * (fit.warm_up + fit.schedule.scored_days)
    return float((fit.rounds - head_start) * fit.steps_per_round * days * max(fit.hidden_size / 64, 0.4) ** 1.35)
