"""Laying out a transfer study: for each target and experiment, the sources, the search and the fine-tuning."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

from catchments.errors import InputError
from catchments.store import Store
from orchestrator.design import Case, Design, Procedure, Race, chosen, forcing_gaps, limit_size
from orchestrator.search import search
from orchestrator.transfer.sources import Sources
from orchestrator.transfer.study import TransferStudy
from selection.subsets import SUBSETS, subset
from trainables import recipes
from trainables.fits import Fit, Span, Task
from trainables.scaling import Scaler, Scalers


class _Procedures:
    def __init__(self, study: TransferStudy, sources: Sources) -> None:
        self.study, self.periods, self.sources = study, study.periods, sources
        self.scalers, self.data = Scalers(sources.dataset), sources.dataset.digest
        self.source_task = cache(self._source_task)

    def _scaler(self, training: Span) -> Scaler:
        inputs = Span(self.sources.pool, self.periods.training) if self.study.scaling == "pool" else training
        return Scaler(
            *self.scalers.inputs(inputs.gauges, inputs.period), self.scalers.flow(training.gauges, training.period)
        )

    def _source_task(self, gauges: tuple[str, ...]) -> Task:
        training, validation = Span(gauges, self.periods.training), self.periods.validation
        return Task(self.data, self._scaler(training), training, Span(gauges, validation) if validation else None)

    def _target_task(self, target: str, scaler: Scaler | None) -> Task:
        training, test = Span((target,), self.periods.fine_tuning), Span((target,), self.periods.test)
        validation = Span((target,), self.periods.target_validation) if self.periods.target_validation else None
        predictions = (validation, test) if validation else (test,)
        return Task(self.data, scaler or self._scaler(training), training, validation, predictions)

    def alone(self, target: str, model: str, seed: int) -> Procedure:
        task = self._target_task(target, None)
        schedule = recipes.schedule(self.study.recipe, "local", task.training, self.study.fine_tuning.budget)
        candidate = partial(Fit, model, task, schedule, seed=seed)
        if not task.validation:  # nothing to choose by
            return (yield Race("local", [candidate(**self.study.grid.points()[0])]))[0]
        return (yield from search(self.study, "local", candidate))

    def transferred(self, target: str, gauges: tuple[str, ...], model: str, seed: int) -> Procedure:
        study, task, tuning = self.study, self.source_task(gauges), self.study.fine_tuning
        schedule = recipes.schedule(study.recipe, "pre-training", task.training, study.pre_training.budget)
        parent, outcome = yield from search(study, "pre-training", partial(Fit, model, task, schedule, seed=seed))
        if outcome.error:
            return parent, outcome
        task = self._target_task(target, task.scaler)
        tuned = replace(
            parent,
            task=task,
            schedule=recipes.schedule(study.recipe, "fine-tuning", task.training, tuning.budget),
            dropout=parent.dropout if tuning.dropout is None else tuning.dropout,
            parent=parent,
            modules=tuple(sorted(tuning.modules)),
        )
        return (
            yield Race("fine-tuning", [replace(tuned, learning_rate=rate) for rate in tuning.learning_rates or ()])
        )[0]


def _subset_experiments(rankings: list[str]) -> dict[str, tuple[str, int]]:
    return {f"{name}{'-' * ('-' in name)}{number}": (name, number) for name, number in product(rankings, SUBSETS)}


def design(study: TransferStudy, store: Store) -> Design:
    sources = Sources(study, store, study.targets if isinstance(study.targets, tuple) else store.gauges)
    targets, periods = sources.targets(), study.periods
    rankers = sources.rankers(
        with_clusters=any(name.upper().startswith(("PS-C", "*")) or "*" in name for name in study.experiments)
    )
    subsets = _subset_experiments(list(rankers))
    experiments = chosen(study.experiments, ["NTL", "ASTL", *subsets])
    limit_size(study, len(targets) * len(experiments))
    used = list(dict.fromkeys(subsets[name][0] for name in experiments if name in subsets))
    rankings = {(target, name): rankers[name](target) for target, name in product(targets, used)}
    validated = set()
    if periods.validation:
        flow = sources.flow(periods.validation)
        validated = set(flow.columns[flow.max() > flow.min()])

    def sources_of(target: str, experiment: str) -> tuple[str, ...]:
        try:
            if experiment == "ASTL":
                gauges = tuple(gauge for gauge in sources.usable if gauge != target)
            else:
                gauges = subset(rankings[target, subsets[experiment][0]], subsets[experiment][1])
            if not gauges or (periods.validation and validated.isdisjoint(gauges)):
                raise InputError("None of its sources has flow in both the training and the validation period.")
        except InputError as error:
            raise InputError(f"{experiment} for the target {target}: {error}") from None
        return tuple(sorted(gauges))  # so that two rankings that pick the same gauges share their fits

    procedures, cases = _Procedures(study, sources), []
    predicted = ("validation", "test") if periods.target_validation else ("test",)
    for target, experiment in product(targets, experiments):
        procedure = partial(procedures.alone, target)
        if experiment != "NTL":
            procedure = partial(procedures.transferred, target, sources_of(target, experiment))
        for model, seed in product(study.trained_models, study.seeds):
            cases.append(Case(experiment, model, seed, (target,), predicted, partial(procedure, model, seed)))

    notes = [f"{len(sources.usable)} sources; {len(sources.left_out)} gauges are left out (see left_out.parquet)."]
    if "SS" in used:
        notes.append(f"Spatial distances are between {store.positions()[1]}.")
    notes += forcing_gaps(
        sources.dataset, targets, periods.fine_tuning.spanning(periods.target_validation, periods.test), sources.warm_up
    )
    notes += forcing_gaps(sources.dataset, sources.usable, periods.training, sources.warm_up)
    tables = {"rankings": _stacked(rankings), "left_out": sources.reasons(targets if "FS" in used else ())}
    return Design(study, store, sources.dataset, cases, tables, notes)


def _stacked(rankings: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    if not rankings:
        empty = {"target": str, "ranking": str, "rank": np.int64, "gauge_id": str, "distance": float}
        return pd.DataFrame(columns=list(empty)).astype(empty)
    return pd.concat(rankings, names=["target", "ranking"]).reset_index(["target", "ranking"]).reset_index(drop=True)
