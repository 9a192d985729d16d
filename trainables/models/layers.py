"""Linear layers, an LSTM's weights and attribute noise, for a pack's members at once."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from trainables.dropout import Dropout
from trainables.models.base import Weights
from trainables.models.spec import Arrays
from trainables.scaling import Scaler
from trainables.windows import PackScaler, Windows

FORGET_BIAS = 3
LONGEST_MEMORY = 90  # days
ATTRIBUTE_RATE = 0.3
FARTHEST = 4  # standard deviations; a network has learnt nothing about attributes beyond them

Shapes = dict[str, tuple[int, ...]]


def linear_shapes(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def lstm_shapes(inputs: int, hidden: int) -> Shapes:
    weights: Shapes = {"lstm.weight_ih_l0": (4 * hidden, inputs), "lstm.weight_hh_l0": (4 * hidden, hidden)}
    return weights | {"lstm.bias_ih_l0": (4 * hidden,), "lstm.bias_hh_l0": (4 * hidden,)}


def lstm_weights(weights: Weights) -> tuple[Tensor, Tensor, Tensor]:
    """As `recurrence` takes them."""
    bias = weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"]
    return weights["lstm.weight_ih_l0"], weights["lstm.weight_hh_l0"], bias


def set_forget_bias(weights: Arrays) -> None:
    weights["lstm.bias_hh_l0"].reshape(4, -1)[1] = FORGET_BIAS


def spread_memories(weights: Arrays, random: np.random.Generator) -> None:
    """Starts the units as leaky stores with memories from a day to a season (after Tallec and Ollivier 2018).

    Under one large forget bias every unit starts saturated, and hundreds of steps go to undoing that.
    """
    gates = weights["lstm.bias_hh_l0"].reshape(4, -1)
    log_days = random.uniform(0, np.log(LONGEST_MEMORY), gates.shape[1])
    gates[:2] = -log_days, log_days


def slow_attributes(scaler: Scaler) -> Arrays:
    """Rate factors under which an LSTM learns the weather's effect before that of the attributes.

    Dozens of noisy attributes, the same on every day, otherwise drive its gates more than a few daily forcings do.
    """
    factors = np.repeat([1, ATTRIBUTE_RATE], [len(scaler.forcing.names), len(scaler.attributes.names)])
    return {"lstm.weight_ih_l0": factors}


def scaled(weights: Arrays, factors: Arrays) -> Arrays:
    """A model scales its first weights by their rate factors, so that each starts as large beside its steps."""
    return {name: values * factors.get(name, 1) for name, values in weights.items()}


def uniform(shapes: Mapping[str, tuple[int, ...]], random: np.random.Generator) -> Arrays:
    """As torch starts them: within ±1/√inputs, and the LSTM's within ±1/√hidden."""
    weights = {}
    for name, shape in shapes.items():
        matrix = "lstm.weight_hh_l0" if name.endswith("_l0") else f"{name.rpartition('.')[0]}.weight"
        bound = max(shapes[matrix][1], 1) ** -0.5
        weights[name] = random.uniform(-bound, bound, shape)
    return weights


def affine(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """values: [members, ..., inputs]."""
    return torch.baddbmm(bias[:, None], values.flatten(1, -2), weight.mT).unflatten(1, values.shape[1:-1])


def linear(values: Tensor, weights: Weights, name: str) -> Tensor:
    return affine(values, weights[f"{name}.weight"], weights[f"{name}.bias"])


def stream(dropout: Dropout, number: int) -> Dropout:
    """Masks that are independent of those of any other number."""
    return Dropout(dropout.rate, dropout.seed ^ (number * 0x01234567))


def blurred_attributes(scales: PackScaler, windows: Windows, dropout: Dropout | None) -> Tensor:
    """[members, batch, attributes], standardised, with noise whose standard deviation is the dropout rate.

    A few hundred gauges can each be told from their exact attributes, and what is learnt so serves no other gauge.
    """
    attributes = scales.attributes.apply(windows.attributes).nan_to_num().clamp(-FARTHEST, FARTHEST)
    if dropout is None:
        return attributes
    coins = Dropout(torch.full_like(dropout.rate, 0.5), stream(dropout, 1).seed).mask(4, *attributes.shape[1:])
    return attributes + dropout.rate[:, None, None] * (coins - 1).sum(1) / 2
