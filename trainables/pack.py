"""Fits of one shape, training side by side."""

from collections.abc import Callable, Iterator, Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor

from trainables import capture, sampling
from trainables.dropout import Dropout
from trainables.fits import Fit
from trainables.models.base import Model
from trainables.simulation import Simulation
from trainables.state import State
from trainables.windows import Resident, Scales

STEPS_IN_FLIGHT = 32  # queued on a stream before other packs get their turn
DIVERGED = 1e8  # a mean loss that no working model comes near


def step_bytes(fit: Fit, model: Model) -> int:
    """The memory that one member needs while it trains on a GPU."""
    windows = -(-fit.schedule.batch // 16) * 16 * (fit.warm_up + fit.schedule.scored_days)
    return windows * model.bytes_per_day + 64 * sum(prod(shape) for shape in model.shapes.values())


class Pack:
    """Its generators yield wherever the device should catch up before the host goes on."""

    def __init__(self, fits: Sequence[Fit], model: Model, state: State, resident: Resident) -> None:
        self.fits, self.model, self.state, self.resident = fits, model, state, resident
        lead, dataset, put = fits[0], resident.dataset, resident.put
        self.schedule, self.warm_up = lead.schedule, lead.warm_up
        self.scales = Scales.of([fit.task.scaler for fit in fits], resident.device)
        self.pools = [sampling.pool(dataset, fit) for fit in fits]
        self.spread = put(np.stack([pool.spread for pool in self.pools]))
        self.stop = put(np.array([[dataset.days(fit.task.training.period).stop] for fit in fits]))
        self.dropout = put(np.array([fit.dropout for fit in fits], np.float32))
        learns = np.array([[f.modules is None or n.split(".")[0] in f.modules for n in model.shapes] for f in fits])
        sizes = [prod(shape) for shape in model.shapes.values()]
        self.learns = None if learns.all() else put(learns.repeat(sizes, 1))

        validations = [fit.task.validation for fit in fits if fit.task.validation]
        stride = self.schedule.simulated_days
        self.validation = Simulation(resident, validations, self.warm_up, stride) if validations else None

        # One round's plan, which each step reads at the cursor: windows, then the dropout seed and the rate's bits.
        self.plan = put(np.empty((lead.steps_per_round, len(fits), self.schedule.batch + 2), np.int32))
        self.cursor = put(np.zeros(1, np.int64))
        self.loss = put(np.zeros(len(fits), np.float32))
        self.replay: Callable[[], None] | None = None

    def loss_and_gradient(self, positions: Tensor, seeds: Tensor) -> tuple[Tensor, Tensor]:
        lengths = self.stop - positions % self.resident.days
        windows = self.resident.windows(positions, lengths, self.warm_up, self.schedule.scored_days)
        observed = self.resident.observed(windows, self.spread)
        flat = self.state.weights.detach().requires_grad_()
        with torch.autograd.set_multithreading_enabled(False):
            dropout = Dropout(self.dropout, seeds)
            loss = self.model.loss(self.model.unflatten(flat), self.scales, windows, observed, dropout)
            return loss.detach(), torch.autograd.grad(loss.sum(), flat)[0]

    def step(self) -> None:
        """One step of the plan, with nothing read on the host."""
        plan = self.plan.index_select(0, self.cursor)[0]
        loss, gradient = self.loss_and_gradient(plan[:, :-2], plan[:, -2].contiguous())
        if self.learns is not None:
            gradient *= self.learns
        averaged_steps = self.schedule.averaging * self.schedule.rounds * len(self.plan)
        self.state.descend(gradient, plan[:, -1].contiguous().view(torch.float32), self.schedule, averaged_steps)
        self.loss += loss
        self.cursor += 1

    def _lay_plan(self, rounds: Sequence[int | None]) -> int:
        plan = np.zeros(self.plan.shape, np.int32)
        plan[..., :-2] = -1
        drawn: dict[tuple[str, int, int], np.ndarray] = {}  # the points of a grid see the same windows and masks
        for member, (fit, pool, round_) in enumerate(zip(self.fits, self.pools, rounds)):
            if round_ is None:
                continue
            if (stream := (fit.task.key, fit.seed, round_)) not in drawn:
                windows = sampling.draw(self.resident.dataset, fit, pool.positions, round_)
                drawn[stream] = np.column_stack([windows, sampling.dropout_seeds(fit, round_, len(windows))])
            steps = len(drawn[stream])
            plan[:steps, member, :-1] = drawn[stream]
            plan[:steps, member, -1] = sampling.rates(fit, round_, steps).astype(np.float32).view(np.int32)
        self.plan.copy_(torch.from_numpy(plan))
        self.cursor.zero_()
        self.loss.zero_()
        return max(map(len, drawn.values()))

    def train(self, rounds: Sequence[int | None]) -> Iterator[None]:
        """Train each member through the round given for it, and validate it. None sits a member out."""
        steps = self._lay_plan(rounds)
        active = self.resident.put(np.array([round_ is not None for round_ in rounds]))
        device = self.resident.device
        for step in range(steps):
            (self.replay or self.step)()
            if self.replay is None:
                self.replay = capture.replayable(
                    self.step, device, len(self.fits) * step_bytes(self.fits[0], self.model)
                )
            if step % STEPS_IN_FLIGHT == STEPS_IN_FLIGHT - 1:
                yield
        self.state.rounds.add_(active)
        self.loss /= steps
        self.validate(active)
        yield

    def validate(self, members: Tensor) -> None:
        score = self.validation.score(self.model, self.state.average, self.scales) if self.validation else None
        self.state.judge(score, members)

    def diverged(self) -> np.ndarray:
        return ~((self.loss < DIVERGED) & self.state.weights.sum(1).isfinite()).cpu().numpy()
