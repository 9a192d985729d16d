"""Turning the chosen fits' stored predictions into a run's Parquet tables."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from catchments.errors import InputError
from catchments.metrics import METRICS, flv_volume, scores
from catchments.periods import Period
from catchments.storage.locations import Location
from orchestrator.planning.design import ET, Case, Design
from orchestrator.planning.graph import Graph
from orchestrator.planning.members import member_and_seed
from orchestrator.runs.diagnostics import Diagnostics
from orchestrator.runs.history import write_history
from orchestrator.runs.member_table import write_members
from orchestrator.studies.settings import ENSEMBLE
from trainables import models
from trainables.cache import Cache
from trainables.fits import Fit
from trainables.network import Arrays

ROWS_IN_A_PART = 1_000_000
ENSEMBLE_SEED = -1
LABELS = {"target": "str", "experiment": "str", "model": "str", "seed": "int64", "period": "str"}


@dataclass(frozen=True)
class Simulated:
    """One model's daily series at one target over one period."""

    labels: dict[str, Any]  # as in LABELS
    period: Period
    observed: np.ndarray
    series: Arrays  # "flow", and whatever else the model gives
    fit: str | None  # its first member's key; None for an ensemble


def _mean_predictions(fits: list[Fit], cache: Cache) -> Arrays:
    members = []
    for fit in fits:
        if (stored := cache.predictions(fit)) is None:
            raise InputError(f"The predictions of fit {fit.key} left {cache.folder} during the run. Run it again.")
        members.append(stored)
    return {name: np.mean([member[name] for member in members], axis=0) for name in members[0]}


def _simulated(design: Design, graph: Graph, cache: Cache, case: Case) -> Iterator[Simulated]:
    fit, dataset, targets = graph.winners[case][0], design.dataset, set(case.targets)
    stored = _mean_predictions([member for member, outcome in graph.members[case] if not outcome.error], cache)
    for number, (name, span) in enumerate(zip(case.periods, fit.task.predictions)):
        own = {key.partition(".")[2]: values for key, values in stored.items() if key.startswith(f"{number}.")}
        for row, gauge in enumerate(span.gauges):
            if gauge in targets:
                labels = dict(zip(LABELS, (gauge, case.experiment, case.model, case.seed, name)))
                observed = dataset.flow[dataset.rows([gauge])[0], dataset.days(span.period)]
                series = {key: own[key][row] for key in sorted(own)}
                if case.correction:  # the model's other series would no longer balance its flow
                    others = stored[f"{len(fit.task.predictions) - 1}.flow"]
                    series = {"flow": case.correction(gauge, series["flow"], others)}
                yield Simulated(labels, span.period, observed, series, fit.key)


def _ensembles(results: list[Simulated]) -> Iterator[Simulated]:
    groups = defaultdict(list)
    for result in results:
        groups[result.labels["target"], result.labels["period"]].append(result)
    for first, *others in groups.values():
        flow = np.mean([result.series["flow"] for result in (first, *others)], axis=0)
        labels = {**first.labels, "model": ENSEMBLE, "seed": ENSEMBLE_SEED}
        yield Simulated(labels, first.period, first.observed, {"flow": flow}, None)


def simulations(design: Design, graph: Graph, cache: Cache) -> Iterator[Simulated]:
    """Of every case that has a result. An ensemble follows once all of its models and seeds have one."""
    groups = defaultdict(list)
    for case in design.cases:
        groups[case.experiment, case.targets].append(case)
    for cases in groups.values():
        answered = [case for case in cases if case in graph.winners and not graph.winners[case][1].error]
        results = [result for case in answered for result in _simulated(design, graph, cache, case)]
        yield from results
        averaged = design.study.ensemble_models
        if all(case in answered for case in cases if case.model in averaged):
            yield from _ensembles([result for result in results if result.labels["model"] in averaged])


def _daily(results: list[Simulated], extra: list[str]) -> pa.Table:
    lengths = [result.period.days for result in results]
    owner = np.repeat(np.arange(len(results)), lengths)
    columns = {name: pa.array([result.labels[name] for result in results]).take(owner) for name in LABELS}
    columns["date"] = np.concatenate([result.period.dates() for result in results]).astype("datetime64[ms]")
    columns["observed"] = np.concatenate([result.observed for result in results])
    for name in ("flow", *extra):
        parts = [result.series.get(name, np.full(days, np.nan, np.float32)) for result, days in zip(results, lengths)]
        columns["simulated" if name == "flow" else name] = np.concatenate(parts)
    return pa.table(columns)


def _fits(graph: Graph) -> pd.DataFrame:
    winners = [fit for members in graph.members.values() for fit, outcome in members if not outcome.error]
    chosen = {each.key for fit in winners for each in fit.lineage}
    predictions = {fit.key: fit.prediction_key for fit in winners}
    rows = []
    for key, node in graph.nodes.items():
        if not (outcome := node.outcome) or node.job.fit.predicts_only:
            continue
        fit = node.job.fit
        member, seed = member_and_seed(fit)
        status = "failed" if outcome.error else "done" if fit.until is None else "rung"
        row: dict[str, Any] = {"key": key, "parent": fit.parent and fit.parent.key, "stage": node.stage}
        row |= {"model": node.model, "seed": seed, "member": member, "gauges": len(fit.task.training.gauges)}
        row |= fit.hyperparameters
        row |= {"validation_score": outcome.score, "status": status, "error": outcome.error, "chosen": key in chosen}
        row |= {name: getattr(outcome, name) for name in ("best_round", "steps", "seconds", "device")}
        rows.append(row | {"work": node.work, "task": fit.task.key, "prediction": predictions.get(key)})
    table = pd.DataFrame(rows)
    return (
        table.astype({"parent": "str", "error": "str", "prediction": "str", "validation_score": float})
        if rows
        else table
    )


def _descriptions(design: Design) -> pd.DataFrame:
    """So that reading a run never needs the modules of its models and rankings."""
    rows = [("model", name, models.find(name).description) for name in design.study.trained_models]
    rows += [("ranking", *entry) for entry in design.rankings.items()]
    return pd.DataFrame(rows, columns=["kind", "name", "description"], dtype="str")


def write(design: Design, graph: Graph, cache: Cache, out: Location) -> pd.DataFrame:
    """Writes what is known so far to an empty folder or draft. Returns the metrics."""
    rows, numbers = [], count()
    part: list[Simulated] = []
    outputs = [name for model in design.study.trained_models for name in models.find(model).outputs]
    diagnostics, extra = Diagnostics(design), list(dict.fromkeys(outputs))

    def flush() -> None:
        name = f"part-{next(numbers):05}.parquet"
        (out / "predictions" / name).write_table(_daily(part, extra))
        part.clear()

    days = 0
    for result in simulations(design, graph, cache):
        diagnostics.add(result.labels, result.period, result.observed, result.series)
        if result.labels["period"] == ET:
            continue
        flows = result.observed, result.series["flow"]
        rows.append({**result.labels, **scores(*flows), "flv_volume": flv_volume(*flows), "fit": result.fit})
        part.append(result)
        if (days := days + result.period.days) >= ROWS_IN_A_PART:
            flush()
            days = 0
    if part:
        flush()
    for name, table in diagnostics.tables().items():
        (out / f"{name}.parquet").write_frame(table)

    types = {**LABELS, **dict.fromkeys([*METRICS, "flv_volume"], "float64"), "fit": "str"}
    metrics = pd.DataFrame(rows, columns=list(types)).astype(types)
    (out / "fits.parquet").write_frame(_fits(graph))
    (out / "descriptions.parquet").write_frame(_descriptions(design))
    write_members(graph, out)
    write_history([(key, node.history) for key, node in graph.nodes.items() if node.history], out)
    (out / "metrics.parquet").write_frame(metrics)
    return metrics
