"""How many days an ungauged study simulates before those that it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from catchments.dataset import Dataset
from catchments.periods import Period
from catchments.store import Store
from orchestrator.studies.ungauged.study import UngaugedStudy
from trainables import models
from trainables.recipes import LONG_WARM_UP


@dataclass(frozen=True)
class WarmUp:
    required: int  # days; a day with fewer of complete forcing before it is not predicted
    longest: int  # that any model may take
    is_published: bool  # every model takes `required`
    predicted: Period

    @classmethod
    def of(cls, study: UngaugedStudy, store: Store, gauges: Sequence[str], in_training: int) -> "WarmUp":
        predicted = Period.spanning(study.periods.test, study.periods.et or study.periods.test)
        if study.recipe == "paper":  # as much of the paper's nine years as every gauge has
            earliest = max(Period.parse(store.manifest.records[gauge][2]).start for gauge in gauges)
            days = max(in_training, min(LONG_WARM_UP, (predicted.start - earliest).days))
            return cls(days, days, True, predicted)
        has_stores = any(models.find(model).is_bounded for model in study.trained_models)
        return cls(in_training, max(in_training, LONG_WARM_UP * has_stores), False, predicted)

    def of_model(self, model: str, dataset: Dataset) -> int | None:
        """None is as in training. Stores that settle on one year's weather start too wet or too dry, and then drift.

        So a model with stores takes as long a warm-up as costs no gauge a predicted day.
        """
        if self.is_published:
            return self.required
        if not models.find(model).is_bounded:
            return None
        before = dataset.days_since_gap[:, dataset.days(self.predicted)] - 1
        return int(before.min(where=before >= self.required, initial=self.longest))
