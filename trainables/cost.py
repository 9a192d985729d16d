"""Rough costs of fits, for sizing trials and for telling users how long to expect."""

from typing import Literal

from trainables.fits import Fit
from trainables.models import is_hbv

Device = Literal["cpu", "gpu"]


def work(fit: Fit, head_start: int = 0) -> float:
    """In days of one window, forward and backward, at hidden size 64. It ignores early stopping."""
    days = max(fit.batch, 4) * fit.window
    network = max(fit.hidden_size / 64, 0.4) ** 1.35 * (2 if fit.model.endswith(":paper") else 1)  # its wide input
    each_day = (0 if fit.model == "hbv" else network) + is_hbv(fit.model)
    return float((fit.rounds - head_start) * fit.steps_per_round * days * each_day)
