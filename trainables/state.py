"""All that a pack's members carry from step to step, and the optimisers that move it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trainables.fits import Fit, Schedule
from trainables.network import Arrays


@dataclass(frozen=True)
class State:
    """Changed in place, so that a CUDA graph can replay the changes."""

    weights: Tensor  # [members, parameters], like the next four
    first: Tensor  # Adam's mean gradient, or Adadelta's mean squared update
    second: Tensor  # mean squared gradient
    average: Tensor  # the running mean of the weights, which is what is validated
    best: Tensor
    steps: Tensor  # [members], like the rest
    rounds: Tensor
    best_round: Tensor
    best_score: Tensor
    carried: Tensor  # [members, turns, batch, model's state size]: where each stream stands
    history: Tensor  # [members, rounds + 1, 3]: steps, mean loss and validation score, from round 0 on; NaN if none

    @classmethod
    def new(cls, weights: Tensor, fit: Fit, state_size: int) -> "State":
        """For members of the shape of `fit`."""
        members, moments = len(weights), (torch.zeros_like(weights), torch.zeros_like(weights))
        steps, rounds, best_round = (weights.new_zeros(members) for _ in range(3))
        return cls(
            weights, *moments, weights.clone(), weights.clone(), steps, rounds, best_round, steps - torch.inf,
            weights.new_zeros(members, fit.schedule.turns, fit.batch, state_size),
            weights.new_full((members, fit.schedule.rounds + 1, 3), torch.nan),
        )  # fmt: skip

    def select(self, members: Sequence[int]) -> "State":
        index = torch.tensor(members, device=self.weights.device)
        return State(**{name: values[index] for name, values in vars(self).items()})

    def on_host(self) -> "State":
        """A copy, which training leaves alone."""
        return State(**{name: values.to("cpu", copy=True) for name, values in vars(self).items()})

    def checkpoint(self, member: int) -> Arrays:
        return {name: values[member].cpu().numpy() for name, values in vars(self).items()}

    def restore(self, member: int, checkpoint: Arrays) -> None:
        for name, values in vars(self).items():
            values[member] = torch.from_numpy(np.array(checkpoint[name]))

    def optimiser_step(
        self, gradient: Tensor, rate: Tensor, schedule: Schedule, averaged_steps: float, factors: Tensor | None = None
    ) -> None:
        """One step, as torch.optim takes it. A member whose `rate` [members] is zero is left exactly as it is.

        `factors` [parameters] multiply the rate.
        """
        rate, active = rate[:, None], (rate > 0).float()[:, None]
        steps = self.steps.add_(active[:, 0]).clamp_min(1)[:, None]
        if schedule.gradient_norm:
            gradient *= (schedule.gradient_norm / (gradient.norm(dim=1, keepdim=True) + 1e-6)).clamp_max(1)
        if schedule.optimiser == "adam":
            self.first.lerp_(gradient, 0.1 * active)
            self.second.lerp_(gradient.square_(), 0.001 * active)
            correction = (-torch.expm1(steps * np.log(0.999))).sqrt()
            update = self.first / self.second.sqrt().add_(1e-8 * correction)
            rate = rate * correction / -torch.expm1(steps * np.log(0.9))
        else:
            self.second.lerp_(gradient.square(), 0.1 * active)
            update = gradient * ((self.first + 1e-6) / (self.second + 1e-6)).sqrt_()
            self.first.lerp_(update.square(), 0.1 * active)
        self.weights.addcmul_(update if factors is None else update.mul_(factors), rate, value=-1)
        # Early on the mean spans a fifth of the steps so far, so that it forgets the random start.
        self.average.lerp_(self.weights, active / (steps / 5).clamp(1, max(1, averaged_steps)))

    def record(self, loss: Tensor, score: Tensor | None, members: Tensor) -> None:
        """Add the round that these members have just ended to their history."""
        now = members[:, None] & (torch.arange(self.history.shape[1], device=loss.device) == self.rounds[:, None])
        entry = torch.stack([self.steps, loss, loss * torch.nan if score is None else score], 1)
        torch.where(now[..., None], entry[:, None], self.history, out=self.history)

    def update_best(self, score: Tensor | None, members: Tensor) -> None:
        """Keep the weights of those of these members that scored better than ever; without a score, of them all."""
        better = members if score is None else members & (score > self.best_score)
        torch.where(better[:, None], self.average, self.best, out=self.best)
        torch.where(better, self.rounds, self.best_round, out=self.best_round)
        if score is not None:
            torch.where(better, score, self.best_score, out=self.best_score)
