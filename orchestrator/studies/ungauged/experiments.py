"""Laying out an ungauged study: for each fold, model and seed, the fits that predict the fold's gauges."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from catchments.dataset import Dataset
from catchments.errors import InputError, listing
from catchments.hydrology.evaporation import read_et
from catchments.periods import Period
from catchments.store import Store
from orchestrator.planning.design import ET, Case, CaseProcedure, Design
from orchestrator.planning.members import searched
from orchestrator.studies.checks import chosen, forcing_gaps, limit_size, load_dataset
from orchestrator.studies.ungauged.donors import FoldDonors
from orchestrator.studies.ungauged.gauges import EXPERIMENTS, TEMPORAL, WITH_DONORS, chosen_gauges, held_out
from orchestrator.studies.ungauged.study import UngaugedStudy
from orchestrator.studies.ungauged.warm_up import WarmUp
from selection.donor_records import FEWEST_SHARED_DAYS
from selection.sources import repeats
from trainables import models, recipes
from trainables.fits import Fit, Span, Task
from trainables.scaling import MEAN_PRECIPITATION, ScalerFactory


@dataclass(frozen=True)
class _Fold:
    experiment: str
    training: Span
    predicted: tuple[str, ...]  # scored or not, so that another choice of scored gauges trains nothing anew
    donors: FoldDonors | None


def _gives_et(model: str) -> bool:
    return "et" in models.find(model).outputs


def _is_relative(study: UngaugedStudy, model: str) -> bool:
    return models.find(recipes.variant(study.recipe, model, regional=True)).predicts_relative_flow


class _Procedures:
    def __init__(self, study: UngaugedStudy, dataset: Dataset, warm_up: WarmUp) -> None:
        self.study, self.dataset = study, dataset
        self.warm_ups = {model: warm_up.of_model(model, dataset) for model in study.trained_models}
        self.scalers = ScalerFactory(dataset)

    def predicted(self, model: str) -> dict[str, Period]:
        periods = self.study.periods
        return {"test": periods.test} | ({ET: periods.et} if periods.et and _gives_et(model) else {})

    def trained(self, fold: _Fold, model: str, seed: int) -> CaseProcedure:
        study, recipe, training = self.study.of_model(model), self.study.recipe, fold.training
        if recipe == "paper":
            warm_up = max(study.grid.sequence_length)
            scaler = self.scalers.published(training.gauges, training.period, warm_up, _is_relative(self.study, model))
        else:
            scaler = self.scalers.regional(training.gauges, training.period)
        validation = self.study.periods.validation
        spans = [Span(fold.predicted, period) for period in self.predicted(model).values()]
        task = Task.of(
            self.dataset,
            scaler,
            training,
            Span(training.gauges, validation) if validation else None,
            (*spans, fold.donors.span) if fold.donors else tuple(spans),
        )
        # Every fold counts as nine tenths of the gauges, whatever its size, so that all can train in one pack.
        gauges = max(1, round(len(self.dataset.gauges) * (1 if fold.experiment == TEMPORAL else 0.9)))
        schedule = recipes.regional_schedule(
            recipe, model, gauges, training.period, self.study.training.budget, self.warm_ups[model]
        )
        candidate = partial(Fit, recipes.variant(recipe, model, regional=True), task, schedule, seed=seed)
        return (yield from searched(study, fold.experiment, candidate))


def _with_donors(case: Case, donors: FoldDonors) -> Case:
    return replace(case, experiment=WITH_DONORS[case.experiment], periods=("test",), correction=donors.corrected)


def _require_donors(store: Store, gauges: tuple[str, ...], experiments: list[str], test: Period) -> None:
    if experiments == [TEMPORAL]:
        raise InputError("donors: they correct held-out gauges, so add PUB or PUR to the experiments.")
    if test.days < FEWEST_SHARED_DAYS:
        raise InputError(f"donors: they need a test period of {FEWEST_SHARED_DAYS} days, and {test} has {test.days}.")
    if store.positions()[0].reindex(list(gauges)).dropna().empty:
        raise InputError("donors: they are found by distance, and no gauge of the study has a position.")


def _periods(study: UngaugedStudy, experiments: list[str]) -> dict[str, Period | None]:
    """Those in use, checked against each other."""
    periods = dict(vars(study.periods))
    if TEMPORAL not in experiments:
        del periods["temporal_training"]
    if experiments == [TEMPORAL]:
        del periods["training"]
    apart = [("training", "validation"), ("temporal_training", "validation"), ("temporal_training", "test")]
    for one, other in apart + [("validation", "test")] * (TEMPORAL in experiments):
        if periods.get(one) and periods[other] and periods[one].overlaps(periods[other]):
            raise InputError(f"The {one} period {periods[one]} overlaps the {other} period {periods[other]}.")
    return periods


def _require_wetness(dataset: Dataset) -> None:
    need = f'The paper\'s LSTM predicts flow over the attribute "{MEAN_PRECIPITATION}"'
    if MEAN_PRECIPITATION not in dataset.attribute_names:
        raise InputError(f"{need}. Add it to the study's attributes.")
    wetness = dataset.attributes[:, dataset.attribute_names.index(MEAN_PRECIPITATION)]
    if lacking := [gauge for gauge, value in zip(dataset.gauges, wetness) if not value > 0]:
        raise InputError(f"{need}, which is missing or zero at {listing(lacking)}.")


def _evaporation(study: UngaugedStudy, targets: set[str]) -> pd.DataFrame | None:
    if not study.et_file:
        if study.periods.et:
            raise InputError("periods.et: there is no et_file to compare with.")
        return None
    if not any(map(_gives_et, study.trained_models)):
        raise InputError("et_file: only the HBV models simulate evapotranspiration, and the study has none.")
    table, period = read_et(study.et_file), study.periods.et or study.periods.test
    table = table[table["gauge_id"].isin(targets) & table["date"].between(*period.dates()[[0, -1]])]
    if table.empty:
        raise InputError(f"{study.et_file} has no value at a scored gauge in {period}. Give its years as periods.et.")
    return table


def design(study: UngaugedStudy, store: Store) -> Design:
    experiments, test = chosen(study.experiments, EXPERIMENTS), study.periods.test
    gauges, notes = chosen_gauges(study.gauges, store, "gauges")
    scored, more = chosen_gauges(study.scored, store, "scored")
    periods = _periods(study, experiments)
    if study.donors:
        _require_donors(store, gauges, experiments, test)
    warm_up = max(max(study.of_model(model).grid.sequence_length) for model in study.trained_models)
    predicting = WarmUp.of(study, store, gauges, warm_up)
    dataset = load_dataset(study, store, gauges, periods, predicting.longest)
    if any(_is_relative(study, model) for model in study.trained_models):
        _require_wetness(dataset)

    simulated = dataset.days_since_gap[:, dataset.days(test)].max(axis=1) > predicting.required
    targets = set(scored) & set(np.array(gauges)[simulated].tolist())
    left_out = dict.fromkeys(sorted(set(scored) & set(gauges) - targets), "not scored: no complete forcing to test on")
    repeated = repeats(dataset.usable_table(sorted(targets), test, warm_up).count(), store.first_id)
    targets -= repeated.keys()
    left_out |= {gauge: f"not scored: {reason}" for gauge, reason in repeated.items()}
    validated = dataset.varying(study.periods.validation, warm_up) if study.periods.validation else set(gauges)
    folds, members = [], []
    for experiment in experiments:
        temporal = experiment == TEMPORAL
        period = study.periods.temporal_training if temporal else study.periods.training
        usable = dataset.varying(period, warm_up)
        left_out |= {gauge: f"not trained on: no varying flow in {period}" for gauge in gauges if gauge not in usable}
        repeated = repeats(dataset.usable_table(sorted(usable), period, warm_up).count(), store.first_id)
        usable -= repeated.keys()
        left_out = {gauge: f"not trained on: {reason}" for gauge, reason in repeated.items()} | left_out
        fold_of = pd.Series("all", gauges) if temporal else held_out(study, store, gauges, experiment)
        if targets.isdisjoint(fold_of.index):
            raise InputError(f"{experiment} predicts no scored gauge that has complete forcing in {test}.")
        for name, own in fold_of.groupby(fold_of):
            members += [(experiment, name, gauge) for gauge in own.index]
            sources = tuple(sorted(usable if temporal else usable - set(own.index)))
            if validated.isdisjoint(sources):
                also = " and in the validation period" * bool(study.periods.validation)
                raise InputError(f"{experiment}, fold {name}: no gauge to train on has varying flow in {period}{also}.")
            if not targets.isdisjoint(own.index):
                held = tuple(own.index)
                donors = FoldDonors(store, dataset, sources, held, test) if study.donors and not temporal else None
                folds.append(_Fold(experiment, Span(sources, period), held, donors))
    limit_size(study, len(folds))

    procedures = _Procedures(study, dataset, predicting)
    cases, corrected = [], []
    for model, seed, fold in product(study.trained_models, study.seeds, folds):
        own_targets = tuple(gauge for gauge in fold.predicted if gauge in targets)
        procedure = partial(procedures.trained, fold, model, seed)
        cases.append(Case(fold.experiment, model, seed, own_targets, tuple(procedures.predicted(model)), procedure))
        if fold.donors:
            corrected.append(_with_donors(cases[-1], fold.donors))
    cases += corrected
    if corrected:
        notes.append("The experiments that end in -donors use the training gauges' flow on the test days.")
    notes += [*more, f"{len(gauges)} gauges in {len(folds)} folds; {len(left_out)} are listed in left_out.parquet."]
    notes += forcing_gaps(dataset, sorted(targets), test, predicting.required)
    tables = {
        "folds": pd.DataFrame(members, columns=["experiment", "fold", "gauge_id"], dtype="str"),
        "left_out": pd.DataFrame(list(left_out.items()), columns=["gauge_id", "reason"], dtype="str"),
    }
    return Design(study, store, dataset, cases, tables, notes, evaporation=_evaporation(study, targets))
