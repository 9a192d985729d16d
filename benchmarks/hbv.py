"""HBV's speed at the paper's shape, on whichever device is there: python -m benchmarks.hbv"""

import argparse
import tempfile
from dataclasses import replace

import numpy as np
import torch

from benchmarks.setting import TORCH_DEVICE as DEVICE
from benchmarks.setting import hardware, seconds
from catchments.generated import generate
from catchments.locations import Location
from catchments.periods import Period
from catchments.store import Store
from trainables import models, recipes
from trainables.cache import Cache
from trainables.fits import Fit, Span, Task
from trainables.models import hbv_run, routing
from trainables.models.hbv_model import COMPONENTS, RANGES, ROUTING, Basins
from trainables.pack import Pack
from trainables.runner import trainer_for
from trainables.scaling import Scalers
from trainables.state import State
from trainables.windows import Resident

BASINS, DAYS, ATTRIBUTES = 100, 730, 35
TRAINING = Period.parse("2001-10-01:2011-09-30")


def physics(forcing: torch.Tensor) -> dict[str, float]:
    """Routing included, with a gradient through every day."""
    values = {}
    for name, (low, high) in RANGES.items():
        shape = DAYS if name in ("beta", "gamma") else 1, forcing.shape[2], 1 if name in ROUTING else COMPONENTS
        values[name] = (low + (high - low) * torch.rand(shape, device=DEVICE)).requires_grad_()
    basins = Basins(forcing, values)

    def once() -> None:
        with torch.autograd.set_multithreading_enabled(False):
            flow = routing.route(hbv_run.runoff(basins.inputs())[1], basins.hydrograph())
            torch.autograd.grad(flow[DAYS // 2 :].square().mean(), list(values.values()))

    first, again = seconds(once), once
    if DEVICE.type == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            once()
        again = graph.replay
    each = np.median([seconds(again) for _ in range(11)])
    return {"ms": each * 1e3, "first, s": first}


def step(resident: Resident, recipe: recipes.Recipe, folds: int, steps: int) -> dict[str, float]:
    """Everything: cutting windows, the network, HBV, the loss and the optimiser."""
    dataset, name = resident.dataset, "hbv-beta-gamma"
    scaler = Scalers(dataset).published(dataset.gauges, TRAINING, 365, relative_flow=False)
    task = Task(dataset.digest, scaler, Span(dataset.gauges, TRAINING))
    schedule = recipes.regional_schedule(recipe, name, 600, TRAINING, recipes.Budget(batch=BASINS))
    schedule = replace(schedule, steps=steps, turns=min(schedule.turns, steps))
    point = recipes.regional_hyperparameters(recipe, name)
    fits = [Fit(recipes.variant(recipe, name), task, schedule, seed=seed, **point) for seed in range(folds)]
    model = models.build(fits[0].model, fits[0].hidden_size, scaler)
    weights = np.stack([model.flatten(model.initial(np.random.default_rng(seed))) for seed in range(folds)])
    pack = Pack(fits, model, State.new(resident.put(weights), fits[0], model.state_size), resident)
    first, later = (seconds(lambda round_=round_: list(pack.train([round_] * folds))) for round_ in (0, 1))
    return {"ms": later / steps * 1e3, "first round, s": first, "loss": pack.loss.mean().item()}


def measure(folds: int, chosen: list[recipes.Recipe]) -> dict[str, dict[str, float]]:
    on_gpu = DEVICE.type == "cuda"
    with tempfile.TemporaryDirectory() as folder:
        generate(folder, BASINS)
        store = Store.open(folder)
        dataset = store.dataset(store.gauges, models.HBV_FORCING, (), TRAINING.with_warm_up(365))
    attributes = np.random.default_rng(0).normal(size=(BASINS, ATTRIBUTES))
    dataset = replace(dataset, attributes=attributes, attribute_names=tuple(map(str, range(ATTRIBUTES))))
    resident = trainer_for(dataset, Cache(Location.of(folder)), "gpu" if on_gpu else "cpu").resident  # stores nothing
    forcing = resident.put(dataset.forcing[:, :DAYS].transpose(1, 2, 0)[..., None].copy())
    with torch.cuda.stream(torch.cuda.Stream() if on_gpu else None):  # the default stream cannot be captured
        found = {f"HBV on {n * BASINS} basins": physics(forcing.repeat(1, 1, n, 1)) for n in sorted({1, folds})}
        for recipe in chosen:
            found[f"a step of {folds} folds, {recipe} recipe"] = step(resident, recipe, folds, 10 if on_gpu else 2)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=17 if DEVICE.type == "cuda" else 1, help="a CPU trains one by one")
    parser.add_argument("--recipes", nargs="*", default=["fast", "paper"])
    given = parser.parse_args()
    print(hardware())
    for name, figures in measure(given.folds, given.recipes).items():
        print(f"{name}:", ", ".join(f"{label} {value:.4g}" for label, value in figures.items()))


if __name__ == "__main__":
    main()
