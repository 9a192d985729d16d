"""The δ models of the fast recipe: one routed, differentiated run in which no day depends on a later one.

Fixed parameters come from a gauge's attributes alone, and an LSTM moves the daily ones around theirs.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from catchments.periods import YEAR
from trainables import recurrence
from trainables.dropout import Dropout
from trainables.models import hbv_day, hbv_run, layers, routing
from trainables.models.base import Weights
from trainables.models.hbv_day import DRIEST, Stores
from trainables.models.hbv_model import COMPONENTS, RANGES, ROUTING, Basins, HbvModel, scored
from trainables.models.low_flow import low_flow_loss
from trainables.models.spec import Arrays
from trainables.scaling import Scaler
from trainables.windows import Observed, PackScaler, Windows

# Where training starts: an ordinary catchment. The middle of the ranges is one with little baseflow and a week's lag.
TYPICAL = {
    "beta": 2.5, "fc": 350, "k0": 0.35, "k1": 0.15, "k2": 0.04, "lp": 0.7, "perc": 2.5, "uzl": 25, "tt": 0,
    "cfmax": 3.5, "cfr": 0.05, "cwh": 0.1, "gamma": 1.5, "routing_shape": 1.8, "routing_scale": 0.8,
}  # fmt: skip
STORED = len(Stores._fields) * COMPONENTS
WATER = STORED + routing.LAGS  # values of a carried state: the stores, the runoff still being routed, and its age
SETTLING_DAYS = 360  # the fewest whose inflow stands for the climate's
DAILY_RATE = 3  # the LSTM's outputs are small, and would be slow to move a parameter across its range
LOWER = Stores._fields.index("lower")


def settled(end: Tensor, start: Tensor | float, rate: Tensor, days: Tensor | int) -> Tensor:
    """What the lower zone would hold if the days that took it from `start` to `end` came again and again.

    It drains as a linear reservoir, and a slow one takes decades to fill. Were it left to, a model would learn to lose
    water in it, and simulated low flows would creep up for as long.
    """
    remaining = (1 - rate) ** days
    return ((end - start * remaining) / (1 - remaining)).clamp_min(DRIEST)


def carried_flow(basins: Basins, water: Tensor, day: hbv_run.Day = hbv_day.day) -> Tensor:
    """[days, basins], starting from `water` [basins, WATER], which is overwritten with the last day's.

    Dropout and learning change the parameters between windows. So that this releases no water at once, the soil is
    carried as a share of its capacity and the lower zone as its outflow. The lower zone is settled after a year.
    """
    capacity, rate = basins.values["fc"][0], basins.values["k2"][0]
    one = torch.ones_like(capacity)
    units = torch.stack(list(Stores(snow=one, meltwater=one, soil=capacity, upper=one, lower=1 / rate)))
    before = water.clone()
    stores = before[:, :STORED].unflatten(1, (-1, COMPONENTS)).transpose(0, 1) * units
    stores, runoff = hbv_run.runoff(basins.inputs(), stores.clamp_min(DRIEST), day)
    earlier, age = before[:, STORED:-1].T, before[:, -1:] + len(runoff)
    with torch.no_grad():
        stores, is_due = stores.clone(), (before[:, -1:] < SETTLING_DAYS) & (age >= SETTLING_DAYS)
        stores[LOWER] = torch.where(is_due, settled(stores[LOWER], 0, rate, age), stores[LOWER])
        water[:, :STORED] = (stores / units).transpose(0, 1).flatten(1)
        water[:, STORED:-1], water[:, -1:] = torch.cat([earlier, runoff])[-len(earlier) :].T, age
    return routing.route(runoff, basins.hydrograph(), earlier)


class Hbv(HbvModel):
    closes_budget = True
    # On RMSE alone the lower zone learns to be too slow and too full, and low flows follow the wet years before them.
    error = staticmethod(partial(low_flow_loss, weight=1))

    def __init__(
        self, hidden_size: int, scaler: Scaler, daily: tuple[str, ...] = (), day: hbv_run.Day = hbv_day.day
    ) -> None:
        super().__init__(scaler, daily, day)
        self.scaler = scaler
        attributes, width = len(scaler.attributes.names), 4 * hidden_size
        self.shapes = (
            layers.linear_shapes("head.first", attributes, width)
            | layers.linear_shapes("head.second", width, width)
            | layers.linear_shapes("head.fixed", width, self.outputs)
        )
        self.bytes_per_day, self.state_size = 100 * COMPONENTS, WATER + 2 * hidden_size * bool(daily)
        if daily:
            inputs = len(scaler.forcing.names) + attributes
            self.shapes |= layers.lstm_shapes(inputs, hidden_size)
            self.shapes |= layers.linear_shapes("head.daily", hidden_size, len(daily) * COMPONENTS)
            self.bytes_per_day += recurrence.bytes_per_day(hidden_size, inputs) + 16 * hidden_size

    def initial(self, random: np.random.Generator) -> Arrays:
        weights, biases = layers.uniform(self.shapes, random), []
        for name, width in self.widths.items():
            low, high = RANGES[name]
            spread = 0 if name in ROUTING else 1.5  # components that start alike stay alike
            biases.append(
                np.log((TYPICAL[name] - low) / (high - TYPICAL[name])) + random.uniform(-spread, spread, width)
            )
        weights["head.fixed.bias"] = np.concatenate(biases)
        if self.daily:
            layers.spread_memories(weights, random)
        return layers.scaled(weights, self.rate_factors())

    def rate_factors(self) -> Arrays:
        if not self.daily:
            return {}
        daily_head = dict.fromkeys(("head.daily.weight", "head.daily.bias"), np.array(DAILY_RATE))
        return layers.slow_attributes(self.scaler) | daily_head

    @torch.no_grad()
    def first_stores(self, basins: Basins, warm_up: int) -> Tensor | None:
        """Settled on the whole years of the warm-up, which run once to wet the soil and once more to be measured."""
        if warm_up < SETTLING_DAYS:
            return None
        days, inputs = warm_up // YEAR * YEAR or warm_up, basins.inputs()
        gamma = None if inputs.gamma is None else inputs.gamma[:days]
        years = hbv_run.Inputs(inputs.parameters, inputs.forcing[:days], inputs.beta[:days], gamma)
        start = hbv_run.runoff(years, None, self.day)[0]
        end = hbv_run.runoff(years, start, self.day)[0].clone()
        end[LOWER] = settled(end[LOWER], start[LOWER], basins.values["k2"][0], days)
        return end

    def fixed_outputs(self, weights: Weights, attributes: Tensor, dropout: Dropout | None = None) -> Tensor:
        """[members, 1, batch, outputs]: the parameters that standardised attributes give, before their ranges."""
        features = layers.linear(layers.linear(attributes, weights, "head.first").relu(), weights, "head.second").tanh()
        if dropout:
            features = features * dropout.mask(*features.shape[1:])
        return layers.linear(features, weights, "head.fixed")[:, None]

    def simulated(
        self, weights: Weights, scales: PackScaler, windows: Windows, dropout: Dropout | None = None
    ) -> tuple[Basins, int]:
        attributes = layers.blurred_attributes(scales, windows, dropout)
        outputs = self.named(self.fixed_outputs(weights, attributes, dropout))
        if self.daily:
            forcing = scales.forcing.apply(windows.forcing)
            state = None if windows.state is None else windows.state[..., WATER:]
            hidden = recurrence.states(forcing, attributes, *layers.lstm_weights(weights), forcing.shape[1], state)
            if dropout:  # one mask for all of a window's days: the soil would average a daily one away
                hidden = hidden * layers.stream(dropout, 2).mask(1, *hidden.shape[2:])
            for name, change in zip(self.daily, layers.linear(hidden, weights, "head.daily").split(COMPONENTS, 3)):
                outputs[name] = outputs[name] + change
        return self.basins(windows.forcing, outputs), 0

    def loss(
        self, weights: Weights, scales: PackScaler, windows: Windows, observed: Observed, dropout: Dropout
    ) -> Tensor:
        basins, _ = self.simulated(weights, scales, windows, dropout)
        if windows.state is None:
            return self.error(self.routed(basins, 0, windows), observed)
        flow = carried_flow(basins, windows.state.flatten(0, 1)[:, :WATER], self.day)
        return self.error(scored(flow, windows), observed)
