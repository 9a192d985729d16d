"""The models. A new one is a file in this package and a line in `MODELS`."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from trainables.scaling import Scaler

if TYPE_CHECKING:
    from trainables.models.base import Model

# Name -> module and constructor. Named rather than imported, so that planning a study need not load torch.
MODELS = {
    "lstm": ("lstm", "Lstm"),
    "hbv": ("hbv", "Hbv"),
    "hbv-beta": ("hbv", "HbvBeta"),
    "hbv-beta-gamma": ("hbv", "HbvBetaGamma"),
}
# The forms that a recipe gives a model. A fit names one of these or a model; users name only models.
VARIANTS = {
    "lstm:fast": ("lstm", "FastLstm"),
    "lstm:regional": ("regional_lstm", "RegionalLstm"),
    "lstm:paper": ("paper_lstm", "PaperLstm"),
    "hbv:paper": ("hbv_paper", "PaperHbv"),
    "hbv-beta:paper": ("hbv_paper", "PaperHbvBeta"),
    "hbv-beta-gamma:paper": ("hbv_paper", "PaperHbvBetaGamma"),
}

HBV_FORCING = ("precipitation", "temperature", "pet")
# What a δ model gives each day beside flow: fluxes in mm/day, then stores in mm.
HBV_SERIES = (
    "et", "quick_flow", "interflow", "baseflow", "snow", "soil", "upper_groundwater", "lower_groundwater", "in_transit",
)  # fmt: skip
PARAMETER = "parameter."  # begins the name of a series that is a model's parameter


def is_hbv(name: str) -> bool:
    return name.startswith("hbv")


def plain_name(name: str) -> str:
    return name.partition(":")[0]


def build(name: str, hidden_size: int, scaler: Scaler) -> "Model":
    module, constructor = (MODELS | VARIANTS)[name]
    make: Callable[[int, Scaler], Model] = getattr(import_module(f"trainables.models.{module}"), constructor)
    return make(hidden_size, scaler)
