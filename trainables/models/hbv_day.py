"""One day of HBV, as Feng et al. (2023) have it. Change a line here, and it trains on a CPU or a GPU alike.

Water is in mm, fluxes in mm/day and temperature in °C. Every value is [basins, components], or broadcasts to that.
"""

from typing import NamedTuple

import torch
from torch import Tensor

DRIEST = 1e-5  # mm of soil water; at zero the two powers have no derivative


class Stores(NamedTuple):
    snow: Tensor
    meltwater: Tensor  # held in the snow
    soil: Tensor
    upper: Tensor
    lower: Tensor


class Parameters(NamedTuple):
    """Those that never change from day to day."""

    fc: Tensor  # soil capacity, mm
    k0: Tensor  # quick-flow rate, 1/day
    k1: Tensor  # upper-zone rate, 1/day
    k2: Tensor  # lower-zone rate, 1/day
    lp: Tensor  # share of fc above which evaporation is potential
    perc: Tensor  # largest percolation, mm/day
    uzl: Tensor  # quick-flow threshold, mm
    tt: Tensor  # snowfall and melt threshold, °C
    cfmax: Tensor  # degree-day factor, mm/°C/day
    cfr: Tensor  # refreezing factor
    cwh: Tensor  # meltwater that snow holds, as a share of it


class Fluxes(NamedTuple):
    quick_flow: Tensor
    interflow: Tensor
    baseflow: Tensor
    et: Tensor
    created: Tensor  # by holding the soil at DRIEST; taken off `et`, it closes the water budget


def day(
    stores: Stores, p: Parameters, precipitation: Tensor, temperature: Tensor, pet: Tensor, beta: Tensor, gamma: Tensor
) -> tuple[Stores, Fluxes]:
    snow, meltwater, soil, upper, lower = stores

    rain = precipitation * (temperature >= p.tt)
    snow = snow + (precipitation - rain)
    melt = torch.minimum((p.cfmax * (temperature - p.tt)).relu(), snow)
    snow, meltwater = snow - melt, meltwater + melt
    refreezing = torch.minimum((p.cfr * p.cfmax * (p.tt - temperature)).relu(), meltwater)
    snow, meltwater = snow + refreezing, meltwater - refreezing
    release = (meltwater - p.cwh * snow).relu()
    meltwater = meltwater - release

    infiltration = rain + release
    recharge = infiltration * _curve(soil / p.fc, beta)
    soil = soil + (infiltration - recharge)
    overflow = (soil - p.fc).relu()
    soil = soil - overflow
    et = torch.minimum(soil, pet * _curve(soil / (p.lp * p.fc), gamma))
    created = (DRIEST - (soil - et)).relu()
    soil = (soil - et).clamp(min=DRIEST)

    upper = upper + recharge + overflow
    percolation = torch.minimum(upper, p.perc)
    upper, lower = upper - percolation, lower + percolation
    quick_flow = p.k0 * (upper - p.uzl).relu()
    interflow = p.k1 * (upper - quick_flow)
    baseflow = p.k2 * lower
    upper, lower = upper - quick_flow - interflow, lower - baseflow

    return Stores(snow, meltwater, soil, upper, lower), Fluxes(quick_flow, interflow, baseflow, et, created)


def _curve(wetness: Tensor, exponent: Tensor) -> Tensor:
    """min(wetness ** exponent, 1). As exp and log, which the derivatives reuse, it costs less than a power."""
    return (exponent * wetness.log()).exp().clamp(max=1)
