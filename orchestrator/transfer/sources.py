"""Which gauges a transfer study may learn from, and their rankings for each target."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from catchments.dataset import Dataset
from catchments.errors import InputError, listing
from catchments.periods import Period
from catchments.store import Store
from orchestrator.design import load_dataset
from orchestrator.transfer.study import TransferStudy
from orchestrator.transfer.sweeps import Condition, Record, conditions
from selection import composite, rankings
from selection.clusters import Clustering, cluster_attributes
from selection.sources import exclusions

WEIGHTINGS: dict[str, composite.Weighting] = {"CMI": "information", "CRF": "forest"}


def _dataset(study: TransferStudy, store: Store, gauges: list[str], warm_up: int) -> Dataset:
    periods = dict(vars(study.periods))
    for condition in conditions(study)[1:]:
        periods |= {
            condition.label("training"): condition.source.period,
            condition.label("fine_tuning"): condition.target.period,
        }
    return load_dataset(study, store, gauges, periods, warm_up)


class Sources:
    def __init__(
        self, study: TransferStudy, store: Store, targets: Iterable[str] = (), dataset: Dataset | None = None
    ) -> None:
        self.study, self.store = study, store
        offered = study.sources or store.gauges
        self.warm_up = max(study.grid.sequence_length)
        self.dataset = dataset or _dataset(study, store, sorted({*offered, *targets}), self.warm_up)
        self.attributes = pd.DataFrame(self.dataset.attributes, list(self.dataset.gauges), list(study.attributes))
        # Inputs are scaled on these. No flow decides who they are, or a target's hidden years would reach its scaler.
        self.pool = tuple(self.attributes.loc[sorted(offered)].dropna().index)
        flow = self.flow(study.periods.training)[sorted(offered)]
        self.left_out = exclusions(self.attributes, flow, min(365, study.periods.training.days))
        self.usable = tuple(gauge for gauge in sorted(offered) if gauge not in self.left_out)
        self.weights, self.under, self._flow = cache(self._weights), cache(self._under), cache(self.flow)

    def _under(self, record: Record) -> "Sources":
        """The same gauges with other records to train on, in which other gauges may be usable."""
        if record.period == self.study.periods.training and not record.missing:
            return self
        periods = self.study.periods.model_copy(update={"training": record.period})
        dataset = replace(
            self.dataset, flow=np.array([record.flow(self.dataset, name) for name in self.dataset.gauges])
        )
        return Sources(self.study.model_copy(update={"periods": periods}), self.store, dataset=dataset)

    def flow(self, period: Period) -> pd.DataFrame:
        """[days, gauges]: flow on the days that a model can be run for."""
        flow = self.dataset.usable_flow(self.dataset.gauges, period, self.warm_up)
        return pd.DataFrame(flow.T, columns=list(self.dataset.gauges), copy=False)

    def flow_ranking(self, target: str, condition: Condition | None = None) -> pd.DataFrame:
        """Compares only the days that the condition leaves. Call it on the study's own sources, whatever that is."""
        options, condition = self.study.rankings, condition or conditions(self.study)[0]
        left, period = self.under(condition.source), condition.compared
        own = condition.target.flow(self.dataset, target)[self.dataset.days(period)]
        flow = left._flow(period).copy()
        flow[target] = self._flow(period)[target].where(~np.isnan(own))
        # Outages fall unevenly over the years, so ask for half of the weeks that they leave on average.
        share = (1 - condition.source.missing) / 2 if condition.source.missing else rankings.SHARE_OF_WEEKS
        return rankings.flow_regime(flow, target, left.usable, options.flow_radius, options.flow_scaling, share)

    def _weights(self, ranking: str, fold: int) -> pd.Series:
        flow = self._flow(self.study.periods.training)
        others = [gauge for gauge in self.usable if composite.fold(gauge) != fold]
        seed = self.study.rankings.seed
        return composite.weights(self._positions, self.attributes, flow[others], WEIGHTINGS[ranking], seed)

    @cached_property
    def _positions(self) -> pd.DataFrame:
        return self.store.positions()[0]

    @cached_property
    def clustering(self) -> Clustering:
        given = self.study.rankings.clusters
        if isinstance(given, dict):
            return Clustering(given, pd.DataFrame(columns=["k", "inertia", "silhouette"]))
        return cluster_attributes(self.attributes, None if given == "auto" else given, self.study.rankings.seed)

    def rankers(self, with_clusters: bool = True) -> dict[str, Callable[[str], pd.DataFrame]]:
        """Each ranking by its name in experiments, as a function of the target."""
        options = self.study.rankings
        clusters = self.clustering.groups if with_clusters else {}
        return {
            "SS": lambda target: rankings.spatial(self._positions, target, self.usable),
            **{f"PS-{name}": partial(self._physical, group) for name, group in clusters.items()},
            "PS-All": partial(self._physical, self.study.attributes),
            "FS": self.flow_ranking,
            **{name: partial(self._composite, name) for name in WEIGHTINGS},
            "RND": lambda target: rankings.random(target, self.usable, options.seed),
        }

    def _physical(self, names: tuple[str, ...], target: str) -> pd.DataFrame:
        return rankings.physical(self.store.numeric_attributes(names), target, self.usable)

    def _composite(self, name: str, target: str) -> pd.DataFrame:
        weights = self.weights(name, composite.fold(target))
        return rankings.composite(self._positions, self.attributes, weights, target, self.usable)

    def reasons(self, targets: Iterable[str]) -> pd.DataFrame:
        """Why each source was left out: of everything, or of the flow-regime ranking of one of `targets`."""
        rows: list[tuple[str | None, ...]] = [(None, None, *entry) for entry in self.left_out.items()]
        for target in targets:
            left_out = rankings.flow_regime_exclusions(self._flow(self.study.periods.fine_tuning), target, self.usable)
            rows += [(target, "FS", *entry) for entry in left_out.items()]
        return pd.DataFrame(rows, columns=["target", "ranking", "gauge_id", "reason"], dtype="str")

    def unfit_as_target(self, gauge: str) -> str | None:
        if (lacking := self.attributes.loc[gauge].isna()).any():
            return f"has no value for the attribute {listing(lacking.index[lacking])}"
        for name in ("fine_tuning", "target_validation", "test"):
            if period := getattr(self.study.periods, name):
                flow = self.dataset.usable_flow([gauge], period, self.warm_up)
                flow, where = flow[~np.isnan(flow)], f"its {name.removeprefix('target_')} period {period}"
                if np.isnan(self.dataset.usable_flow([gauge], period, -1)).all():
                    return f"has no flow in {where}"
                if len(flow) < 2:
                    return (
                        f"has gaps in its forcing: no day with flow in {where} follows {self.warm_up} days without one"
                    )
                if flow.min() == flow.max():
                    return f"has constant flow in {where}"
        return None

    def targets(self) -> tuple[str, ...]:
        wanted = self.study.targets
        if isinstance(wanted, tuple):
            for gauge in wanted:
                if reason := self.unfit_as_target(gauge):
                    raise InputError(f"The target {gauge} {reason}.")
            return wanted
        # A gauge that is chosen for the user must have a record worth scoring.
        periods = [self.study.periods.fine_tuning, self.study.periods.target_validation, self.study.periods.test]
        complete = np.all([self.flow(period).notna().mean() >= 0.9 for period in periods if period], axis=0)
        fit = [gauge for gauge in np.array(self.dataset.gauges)[complete].tolist() if not self.unfit_as_target(gauge)]
        if len(fit) < (needed := wanted.sample if wanted else 1):
            raise InputError(
                f"Only {len(fit)} gauges have flow on 90% of a target's days, and the study needs {needed}."
            )
        return tuple(sorted(np.random.default_rng(wanted.seed).permutation(fit)[:needed].tolist()) if wanted else fit)
