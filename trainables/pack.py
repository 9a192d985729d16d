"""Fits of one shape, training side by side."""

from collections.abc import Callable, Iterator, Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor

from trainables import capture, recurrence, sampling
from trainables.dropout import Dropout
from trainables.fits import Fit
from trainables.models.base import Model
from trainables.models.layers import scaled
from trainables.simulation import Simulation
from trainables.state import State
from trainables.streams import NEW, Streams
from trainables.windows import DeviceDataset, PackScaler, Windows

STEPS_IN_FLIGHT = 32  # queued on a stream before other packs get their turn
DIVERGED = 1e8  # a mean loss that no working model comes near


def step_bytes(fit: Fit, model: Model) -> int:
    """The memory that one member needs while it trains on a GPU."""
    windows = recurrence.padded_batch(fit.batch) * fit.window * model.bytes_per_day
    carried = 4 * (fit.schedule.turns + 4) * fit.batch * model.state_size
    return windows + carried + 64 * sum(prod(shape) for shape in model.shapes.values())


class Pack:
    """Its generators yield wherever the device should catch up before the host goes on."""

    def __init__(self, fits: Sequence[Fit], model: Model, state: State, device_data: DeviceDataset) -> None:
        self.fits, self.model, self.state, self.device_data = fits, model, state, device_data
        lead, dataset, put = fits[0], device_data.dataset, device_data.put
        self.schedule, self.warm_up, self.window = lead.schedule, lead.warm_up, lead.window
        self.scales = PackScaler.of([fit.task.scaler for fit in fits], device_data.device)
        self.pools = [sampling.pool(dataset, fit) for fit in fits]
        self.spread = put(np.stack([pool.spread for pool in self.pools]))
        self.dropout = put(np.array([fit.dropout for fit in fits], np.float32))
        learns = np.array([[f.modules is None or n.split(".")[0] in f.modules for n in model.shapes] for f in fits])
        sizes = [prod(shape) for shape in model.shapes.values()]
        self.learns = None if learns.all() else put(learns.repeat(sizes, 1))
        ones = {name: np.ones(shape) for name, shape in model.shapes.items()}
        self.rate_factors = put(model.flatten(scaled(ones, factors))) if (factors := model.rate_factors()) else None

        validations = [fit.task.validation for fit in fits if fit.task.validation]
        stride = self.schedule.simulated_days
        self.validation = Simulation(device_data, validations, self.warm_up, stride) if validations else None

        # One round's plan, which each step reads at the cursor: the windows' positions, how many of their days may be
        # scored, the dropout seed and the rate's bits.
        self.plan = put(np.empty((lead.steps_per_round, len(fits), 2 * lead.batch + 2), np.int32))
        self.cursor = put(np.zeros(1, np.int64))
        self.loss = put(np.full(len(fits), np.nan, np.float32))  # the mean over the last round
        self.replay: Callable[[], None] | None = None
        self._streams: dict[tuple[str, int], Streams] = {}

    def loss_and_gradient(self, windows: Windows, seeds: Tensor) -> tuple[Tensor, Tensor]:
        observed = self.device_data.observed(windows, self.spread)
        flat = self.state.weights.detach().requires_grad_()
        with torch.autograd.set_multithreading_enabled(False):
            dropout = Dropout(self.dropout, seeds)
            loss = self.model.loss(self.model.unflatten(flat), self.scales, windows, observed, dropout)
            return loss.detach(), torch.autograd.grad(loss.sum(), flat)[0]

    def step(self) -> None:
        """One step of the plan, with nothing read on the host."""
        plan, carried = self.plan.index_select(0, self.cursor)[0], self.state.carried
        positions, lengths = plan[:, :-2].chunk(2, 1)
        seeds, rate = plan[:, -2].contiguous(), plan[:, -1].contiguous().view(torch.float32)
        if self.schedule.turns:
            turn = self.cursor % self.schedule.turns
            before = carried.index_select(1, turn)[:, 0]
            state = before.masked_fill((lengths == NEW)[..., None], 0)
            loss, gradient = self.loss_and_gradient(
                self.device_data.windows(positions, lengths, 0, self.window, state), seeds
            )
            carried.index_copy_(1, turn, torch.where(rate[:, None, None] > 0, state, before)[:, None])
        else:
            windows = self.device_data.windows(positions, lengths, self.warm_up, self.schedule.scored_days)
            loss, gradient = self.loss_and_gradient(windows, seeds)
        if self.learns is not None:
            gradient *= self.learns
        averaged_steps = self.schedule.averaging * self.schedule.rounds * len(self.plan)
        self.state.optimiser_step(gradient, rate, self.schedule, averaged_steps, self.rate_factors)
        self.loss += loss
        self.cursor += 1

    def _draw(self, fit: Fit, pool: sampling.Pool, round_: int) -> np.ndarray:
        """A member's plan, but for its rates."""
        dataset = self.device_data.dataset
        if self.schedule.turns:
            if (drawn_by := (fit.task.key, fit.seed)) not in self._streams:
                self._streams[drawn_by] = Streams(dataset, fit, pool)
            positions, lengths = self._streams[drawn_by].windows(round_)
        else:
            positions = sampling.draw(dataset, fit, pool.positions, round_)
            lengths = dataset.days(fit.task.training.period).stop - positions % dataset.period.days
        return np.column_stack([positions, lengths, sampling.dropout_seeds(fit, round_, len(positions))])

    def _lay_plan(self, rounds: Sequence[int | None]) -> int:
        plan = np.zeros(self.plan.shape, np.int32)  # with no day to score, and no rate
        drawn: dict[object, np.ndarray] = {}  # the points of a grid see the same windows and masks
        for member, (fit, pool, round_) in enumerate(zip(self.fits, self.pools, rounds)):
            if round_ is None:
                continue
            if (own := (fit.task.key, fit.seed, round_)) not in drawn:
                drawn[own] = self._draw(fit, pool, round_)
            steps = len(drawn[own])
            plan[:steps, member, :-1] = drawn[own]
            plan[:steps, member, -1] = sampling.rates(fit, round_, steps).astype(np.float32).view(np.int32)
        self.plan.copy_(torch.from_numpy(plan))
        self.cursor.zero_()
        self.loss.zero_()
        return max(map(len, drawn.values()))

    @torch.no_grad()
    def _warm_up_streams(self, members: Tensor) -> None:
        """Sets these members' carried states to those before each stream's first window in the plan."""
        weights = self.model.unflatten(self.state.weights)
        no_dropout = Dropout(torch.zeros_like(self.dropout), torch.zeros_like(self.dropout, dtype=torch.int32))
        for plan, carried in zip(self.plan, self.state.carried.unbind(1)):
            positions, state = plan[:, : carried.shape[1]] - self.warm_up, carried.new_zeros(carried.shape)
            windows = self.device_data.windows(positions, torch.zeros_like(positions), 0, self.warm_up, state)
            self.model.loss(weights, self.scales, windows, self.device_data.observed(windows, self.spread), no_dropout)
            carried.copy_(torch.where(members[:, None, None], state, carried))

    def train(self, rounds: Sequence[int | None]) -> Iterator[None]:
        """Train each member through the round given for it, and validate it. None sits a member out."""
        steps, begun = self._lay_plan(rounds), self.state.steps.clone()
        active = self.device_data.put(np.array([round_ is not None for round_ in rounds]))
        if 0 in rounds:
            self._warm_up_streams(self.device_data.put(np.array([round_ == 0 for round_ in rounds])))
        for step in range(steps):
            (self.replay or self.step)()
            if self.replay is None and self.model.can_be_captured:
                needed = len(self.fits) * step_bytes(self.fits[0], self.model)
                self.replay = capture.replayable(self.step, self.device_data.device, needed)
            if step % STEPS_IN_FLIGHT == STEPS_IN_FLIGHT - 1:
                yield
        self.state.rounds.add_(active)
        self.loss /= (self.state.steps - begun).clamp_min(1)
        self.validate(active)
        yield

    def validate(self, members: Tensor) -> None:
        score = self.validation.score(self.model, self.state.average, self.scales) if self.validation else None
        self.state.record(self.loss, score, members)
        self.state.update_best(score, members)

    def diverged(self) -> np.ndarray:
        return ~((self.loss < DIVERGED) & self.state.weights.sum(1).isfinite()).cpu().numpy()
