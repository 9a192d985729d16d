"""The settings that every kind of study has, checked as they are read."""

from abc import abstractmethod
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from catchments.errors import InputError, listing, suggestion
from catchments.periods import Period
from catchments.store import Store
from trainables import models
from trainables.models.spec import SHARED_HYPERPARAMETERS
from trainables.recipes import Budget, Recipe

ENSEMBLE = "ensemble"
USUAL = "usual"  # as `attributes`: those that models of the store usually take
LARGEST_GRID = 10_000
SEED_LIMIT = 2**31
LARGEST_INTEGER = 2**31 - 1  # compiled libraries take no more
T = TypeVar("T")


def _as_list(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    if not values:
        raise ValueError("the list is empty; give at least one value")
    return values


def _period(value: Any) -> Period:
    if isinstance(value, dict) and value.keys() == {"start", "end"}:
        value = [value["start"], value["end"]]
    return Period.parse(":".join(map(str, value)) if isinstance(value, list | tuple) else str(value))


Several = Annotated[
    tuple[T, ...], BeforeValidator(_as_list), AfterValidator(lambda values: tuple(dict.fromkeys(values)))
]
Days = Annotated[Period, PlainValidator(_period), PlainSerializer(str)]
Count = Annotated[int, Field(ge=1, le=10_000_000)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
HiddenSize = Annotated[int, Field(ge=1, le=2048)]
SequenceLength = Annotated[int, Field(ge=1, le=3660)]
Seed = Annotated[int, Field(ge=0, lt=SEED_LIMIT)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields and cls.model_config.get("extra") != "allow":
                hint = suggestion(str(key), cls.model_fields) or f" The keys are {listing(cls.model_fields, 30)}."
                raise ValueError(f'unknown key "{key}".{hint}')
        return given

    @field_validator("*")
    @classmethod
    def _refuse_huge_integers(cls, value: Any) -> Any:
        for number in value if isinstance(value, tuple) else (value,):
            if isinstance(number, int) and abs(number) > LARGEST_INTEGER:
                raise ValueError(f"the number is too large. The limit is {LARGEST_INTEGER:,}.")
        return value


class GridSection(Section):
    """Beside its fields, it takes the hyperparameters that the study's models declare."""

    model_config = ConfigDict(extra="allow")

    @property
    def own(self) -> dict[str, Any]:
        """The values of those further hyperparameters."""
        return self.model_extra or {}


class Grid(GridSection):
    """The values to try. Optuna searches from the least to the greatest of each."""

    hidden_size: Several[HiddenSize]
    dropout: Several[Share]
    sequence_length: Several[SequenceLength]
    learning_rate: Several[Rate] | None = None  # the recipe's own

    @model_validator(mode="after")
    def _not_too_large(self) -> Self:
        if (points := prod(len(_as_list(values or [0, 0])) for values in dict(self).values())) > LARGEST_GRID:
            raise ValueError(f"it has {points:,} points, and the limit is {LARGEST_GRID:,}. Try `search: optuna`.")
        return self

    def points(self) -> list[dict[str, Any]]:
        """Each as arguments of `Fit`."""
        axes = dict(self)
        return [self.arguments(dict(zip(axes, values))) for values in product(*axes.values())]

    def arguments(self, point: dict[str, Any]) -> dict[str, Any]:
        options = tuple((name, point[name]) for name in sorted(self.own))
        return {name: point[name] for name in SHARED_HYPERPARAMETERS} | {"options": options}


class PartialGrid(Section):
    """Values of some of the hyperparameters that all models share."""

    hidden_size: Several[HiddenSize] | None = None
    dropout: Several[Share] | None = None
    sequence_length: Several[SequenceLength] | None = None
    learning_rate: Several[Rate] | None = None


def _own_values(name: str, default: Any, given: Any) -> tuple[Any, ...]:
    """The grid's values of a model's own hyperparameter, as the type of its default."""
    config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    kind: Any = Several[type(default)]  # type: ignore[misc]
    try:
        return tuple(TypeAdapter(kind, config=config).validate_python(given))
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"grid.{name}: {problem['msg'].removeprefix('Value error, ')}, not {given!r:.60}.") from None


class Training(Section):
    """Overrides of the recipe's budget."""

    steps: Count | None = None
    epochs: Count | None = None
    batch: Annotated[int, Field(ge=1, le=8192)] | None = None
    patience: Count | None = None

    @property
    def budget(self) -> Budget:
        return Budget(self.steps, self.epochs, self.batch, self.patience)


def _usual_as_none(value: Any) -> Any:
    return None if value == USUAL else value


class Study(Section):
    preset: str
    experiments: Several[str]
    models: Several[str]
    ensemble_of: Several[str] | None = None  # the models that the ensemble averages; None is all
    seeds: Several[Seed]
    members: Annotated[int, Field(ge=1, le=100)] | None = None  # models that are averaged for each result
    recipe: Recipe
    search: Literal["grid", "halving", "optuna"] | None = None
    trials: Annotated[int, Field(ge=1, le=1000)] = 24  # for each of Optuna's searches
    grid: Grid
    forcing: Several[str]
    attributes: Annotated[tuple[str, ...] | None, BeforeValidator(_usual_as_none)]  # None is the store's usual ones

    @model_validator(mode="after")
    def _known_models(self) -> Self:
        if forms := [model for model in self.models if model in models.VARIANTS]:
            raise ValueError(f"models: {forms[0]} is a form that a recipe chooses. Name {listing(models.MODELS)}.")
        try:
            own = [name for model in self.trained_models for name in models.find(model).hyperparameters]
        except InputError as error:
            raise ValueError(f"models: {error}") from error
        for key in self.grid.own:
            if key not in (known := [*SHARED_HYPERPARAMETERS, *own]):
                hint = suggestion(key, known) or f" The keys are {listing(known, 30)}."
                raise ValueError(f'grid: unknown key "{key}".{hint}')
        if lacking := [model for model in self.ensemble_models if model not in self.trained_models]:
            raise ValueError(f"ensemble_of: the study does not train {listing(lacking)}. Name only its other `models`.")
        if ENSEMBLE in self.models and len(self.ensemble_models) * len(self.seeds) < 2:
            raise ValueError("an ensemble averages the other models and seeds, so it needs at least two of them.")
        for name, section in vars(self).items():
            unit, other = ("steps", "epochs") if self.recipe == "fast" else ("epochs", "steps")
            if isinstance(section, Training) and getattr(section, other):
                raise ValueError(f"{name}.{other}: the {self.recipe} recipe counts {unit}.")
        return self

    @property
    def trained_models(self) -> tuple[str, ...]:
        return tuple(model for model in self.models if model != ENSEMBLE)

    @property
    def ensemble_models(self) -> tuple[str, ...]:
        """Empty where the study has no ensemble."""
        return (self.ensemble_of or self.trained_models) if ENSEMBLE in self.models else ()

    def for_store(self, store: Store) -> Self:
        """With `attributes: usual` written out."""
        return self.model_copy(update={"attributes": store.default_attributes}) if self.attributes is None else self

    def default_grid(self, model: str) -> dict[str, Any]:
        """The shared hyperparameters that the study may leave to each model."""
        return {}

    def of_model(self, model: str) -> "Study":
        """The study with that model's whole grid, and none of another model's hyperparameters."""
        shared = {name: values for name, values in vars(self.grid).items() if values is not None}
        own = {
            name: _own_values(name, default, self.grid.own.get(name, default))
            for name, default in models.find(model).hyperparameters.items()
        }
        return self.model_copy(update={"grid": Grid.model_validate(self.default_grid(model) | shared | own)})

    def grids(self, model: str) -> list[Grid]:
        """Every grid that the study may search for that model."""
        return [self.of_model(model).grid]

    @classmethod
    def superseded(cls, given: dict[str, Any], preset: dict[str, Any]) -> None:
        """Remove those of the preset's values that make no sense beside the given ones."""
        named = given.get("attributes")  # not checked yet
        are_others = isinstance(named, list | tuple) and named and set(map(str, named)) != set(preset["attributes"])
        if are_others or given.get("attributes", ()) in (USUAL, None):
            preset.get("rankings", {}).pop("clusters", None)  # the preset's clusters are of the preset's attributes

    @abstractmethod
    def resolved(self) -> Self:
        """With every value that was left to the recipe filled in."""
