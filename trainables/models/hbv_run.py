"""HBV over many days. Autograd gives the adjoint, and torch.compile fuses a few days into one kernel.

A process compiles once for training and once for simulating, whatever the model, the basins and the days.
"""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from trainables.models.hbv_day import Fluxes, Parameters, Stores, day

CHUNK = 5  # days in one kernel; more compile slowly, and fewer leave the device waiting for launches
EMPTY = 1e-3  # mm in each store at the start
SERIES = (*Fluxes._fields, *Stores._fields)

Days = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Inputs:
    parameters: Tensor  # [Parameters, basins, components]
    forcing: Tensor  # [days, 3, basins, 1]: precipitation, temperature and pet
    beta: Tensor  # [days, basins, components]
    gamma: Tensor


def _days(stores: Tensor, parameters: Tensor, *daily: Tensor) -> list[tuple[Stores, Fluxes]]:
    now, fixed, days = Stores(*stores.unbind()), Parameters(*parameters.unbind()), []
    for forcing, beta, gamma in zip(*(values.unbind() for values in daily)):
        precipitation, temperature, pet = forcing.unbind()
        now, fluxes = day(now, fixed, precipitation, temperature, pet, beta, gamma)
        days.append((now, fluxes))
    return days


def _runoff(stores: Tensor, parameters: Tensor, forcing: Tensor, beta: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
    days = _days(stores, parameters, forcing, beta, gamma)
    return torch.stack(list(days[-1][0])), torch.stack([f.quick_flow + f.interflow + f.baseflow for _, f in days])


def _series(stores: Tensor, parameters: Tensor, forcing: Tensor, beta: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
    days = _days(stores, parameters, forcing, beta, gamma)
    values = torch.stack([value for now, fluxes in days for value in (*fluxes, *now)])
    return torch.stack(list(days[-1][0])), values


@cache
def _compiled(days: Days, device: torch.device, dtype: torch.dtype, components: int) -> Days:
    """Compiled on made-up basins, forward and backward, so that a missing compiler shows here and not mid-step."""
    learns, basins = days is _runoff, 1000 if device.type == "cuda" else 100
    examples = [
        torch.ones(rows, basins, components, device=device, dtype=dtype, requires_grad=learns)
        for rows in (len(Stores._fields), len(Parameters._fields), CHUNK, CHUNK)
    ]
    forcing = torch.ones(CHUNK, 3, basins, 1, device=device, dtype=dtype)
    try:
        for values in (*examples, forcing):
            torch._dynamo.mark_dynamic(values, values.ndim - 2)
        compiled: Days = torch.compile(days, dynamic=False, fullgraph=True)
        results = compiled(examples[0], examples[1], forcing, examples[2], examples[3])
        if learns:
            torch.autograd.grad(results, examples, [torch.ones_like(result) for result in results])
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # the compilers' errors share no base class
        reason = str(error).strip().partition("\n")[0]
        warnings.warn(f"HBV runs uncompiled, which is several times slower: {reason}", stacklevel=2)
        return days
    return compiled


def _walk(days: Days, inputs: Inputs, stores: Tensor | None) -> tuple[Tensor, list[Tensor]]:
    if stores is None:
        stores = inputs.parameters.new_full((len(Stores._fields), *inputs.parameters.shape[1:]), EMPTY)
    given = [stores, inputs.parameters, inputs.forcing, inputs.beta, inputs.gamma]
    basins, fused = stores.shape[1], days
    if os.environ.get("FLOWKIN_COMPILE") != "0":
        fused = _compiled(days, stores.device, stores.dtype, stores.shape[2])
        # Anything that differs from the examples would compile anew: one basin, other strides, a value that is fixed.
        given = [(torch.cat([values, values], -2) if basins == 1 else values).contiguous() for values in given]
        for place in (0, 1, 3, 4):
            if days is not _runoff or not given[place].requires_grad:
                given[place] = given[place].detach().requires_grad_(days is _runoff)
    stores, parameters, *daily = given
    results = []
    for forcing, beta, gamma in zip(*(values.split(CHUNK) for values in daily)):  # indexing has a quadratic backward
        stores, result = (fused if len(beta) == CHUNK else days)(stores, parameters, forcing, beta, gamma)
        results.append(result if days is _runoff else result.mean(2))
    return stores[:, :basins], results


@torch.no_grad()
def series(inputs: Inputs, stores: Tensor | None = None) -> tuple[Tensor, dict[str, Tensor]]:
    """The last day's stores [Stores, basins, components], and each of SERIES as a mean of components [days, basins]."""
    stores, results = _walk(_series, inputs, stores)
    values = torch.cat(results)[:, : stores.shape[1]].unflatten(0, (-1, len(SERIES)))
    return stores, dict(zip(SERIES, values.unbind(1)))


def runoff(inputs: Inputs, stores: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The last day's stores, and the unrouted runoff [days, basins]. Both have gradients."""
    if not torch.is_grad_enabled():
        stores, daily = series(inputs, stores)
        return stores, daily["quick_flow"] + daily["interflow"] + daily["baseflow"]
    stores, results = _walk(_runoff, inputs, stores)
    return stores, torch.cat(results).mean(2)[:, : stores.shape[1]]
