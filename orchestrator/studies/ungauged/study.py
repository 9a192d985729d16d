"""An ungauged study's settings."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from orchestrator.studies.settings import (
    Days,
    GridSection,
    PartialGrid,
    Section,
    Seed,
    Several,
    Study,
    Training,
)
from trainables import recipes

FoldCount = Annotated[int, Field(ge=2, le=10_000)]


class GaugeFilter(Section):
    """Some of a store's gauges; with nothing given, all of them."""

    ids: Several[str] | None = None
    file: str | None = None  # one id on each line, or a table with a gauge_id column
    attribute: str | None = None  # the gauges at which it is true, or not zero

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(value is not None for value in vars(self).values()) > 1:
            raise ValueError("give only one of ids, file and attribute.")
        return self


def _as_choice(value: Any) -> Any:
    return {} if value in ("all", None) else value if isinstance(value, dict | GaugeFilter) else {"ids": value}


Gauges = Annotated[GaugeFilter, BeforeValidator(_as_choice)]


class OpenGrid(PartialGrid, GridSection):
    """A grid whose missing values are the recipe's own for each model."""


class Periods(Section):
    training: Days
    test: Days
    temporal_training: Days
    validation: Days | None = None  # at the training gauges
    et: Days | None = None  # None is the test period


class Folds(Section):
    only: Several[str] | None = None  # the folds to run; None is all
    seed: Seed = 0


class Pub(Folds):
    folds: FoldCount


class Pur(Folds):
    attribute: str | None = None
    regions: dict[str, Several[str]] | None = None  # groups of the attribute's values; None is one for each value
    clusters: FoldCount | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.attribute is None) == (self.clusters is None) or (self.regions and self.clusters):
            raise ValueError("give either an attribute, with or without regions, or a number of clusters.")
        return self


class UngaugedStudy(Study):
    gauges: Gauges
    scored: Gauges
    periods: Periods
    pub: Pub
    pur: Pur
    grid: OpenGrid = OpenGrid()  # type: ignore[assignment]
    training: Training = Training()
    donors: bool = False  # adds PUB and PUR again, corrected by the training gauges' flow on the test days
    et_file: str | None = None

    @classmethod
    def superseded(cls, given: dict[str, Any], preset: dict[str, Any]) -> None:
        if "models" in given:
            del preset["ensemble_of"]
        if isinstance(pur := given.get("pur"), dict):
            if pur.get("clusters"):
                preset["pur"] = {}
            elif pur.get("attribute", preset["pur"]["attribute"]) != preset["pur"]["attribute"]:
                del preset["pur"]["regions"]

    def resolved(self) -> Self:
        search, members = recipes.DEFAULTS[self.recipe].search, recipes.REGIONAL_MEMBERS[self.recipe]
        return self.model_copy(update={"search": self.search or search, "members": self.members or members})

    def default_grid(self, model: str) -> dict[str, Any]:
        return recipes.regional_hyperparameters(self.recipe, model)

    @model_validator(mode="after")
    def _choices_can_be_made(self) -> Self:
        points = [len(self.of_model(model).grid.points()) for model in self.trained_models]
        if not self.periods.validation:
            if max(points, default=0) > 1:
                raise ValueError("grid: choosing between its points needs a periods.validation. Or give one point.")
            if self.training.patience:
                raise ValueError("training.patience: stopping early needs a periods.validation.")
        return self
