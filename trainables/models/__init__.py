"""The built-in models, and finding any model by its name. A new one is a file in this package and a line below."""

from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from catchments.errors import InputError, listing, suggestion
from trainables import plugins
from trainables.models.spec import Defaults, Form, ModelSpec, Options
from trainables.scaling import Scaler

if TYPE_CHECKING:
    from trainables.models.base import Model

ENTRY_POINTS = "flowkin.models"
HBV_FORCING = ("precipitation", "temperature", "pet")
# What a δ model gives each day beside flow: fluxes in mm/day, then stores in mm.
HBV_SERIES = (
    "et", "quick_flow", "interflow", "baseflow", "snow", "soil", "upper_groundwater", "lower_groundwater", "in_transit",
)  # fmt: skip
PARAMETER = "parameter."  # begins the name of a series that is a model's parameter

_LSTM = ModelSpec("an LSTM", "trainables.models.lstm:Lstm", scores_last_day=True, is_cudalstm=True)


def hbv_spec(description: str, daily: tuple[str, ...], paper: str | None = None) -> ModelSpec:
    """`daily` names the parameters that take a new value each day. Only those need an LSTM."""
    return ModelSpec(
        description,
        "trainables.models.hbv:Hbv",
        {"daily": daily},
        forcing=HBV_FORCING,
        outputs=HBV_SERIES,
        modules=("lstm", "head") if daily else ("head",),
        network_cost=1 if daily else 0,
        fixed_cost=0.5,  # a day of its 16 components, as measured on a CPU
        defaults=Defaults(hidden_size=32, dropout=0.15, share_of_steps=0.25 if daily else 0.2, paper_epochs=50),
        is_bounded=True,
        forms={"paper": paper, "regional paper": paper} if paper else {},
    )


def _as_published(model: ModelSpec, constructor: str) -> ModelSpec:
    """With the network of Feng et al. (2023), whose wide input doubles the cost."""
    return replace(model, constructor=constructor, modules=_LSTM.modules, network_cost=2, is_cudalstm=False, forms={})


_LSTM_FORMS: dict[Form, str] = {"fast": "lstm:fast", "regional fast": "lstm:regional", "regional paper": "lstm:paper"}
# Those that a study can name.
MODELS = {
    "lstm": replace(_LSTM, forms=_LSTM_FORMS, defaults=Defaults(hidden_size=64, learning_rate=1e-2)),
    "hbv": hbv_spec("HBV with fixed parameters", (), "hbv:paper"),
    "hbv-beta": hbv_spec("HBV with a daily β", ("beta",), "hbv-beta:paper"),
    "hbv-beta-gamma": hbv_spec("HBV with a daily β and γ", ("beta", "gamma"), "hbv-beta-gamma:paper"),
}
# The forms that recipes and `fit` give them. Stored weights name these too.
VARIANTS = {
    "lstm:fast": replace(_LSTM, constructor="trainables.models.lstm:FastLstm"),
    "lstm:regional": replace(_LSTM, constructor="trainables.models.regional_lstm:RegionalLstm", is_cudalstm=False),
    "lstm:low-flow": replace(_LSTM, constructor="trainables.models.low_flow_lstm:LowFlowLstm", is_cudalstm=False),
    "hbv:low-flow": replace(MODELS["hbv"], constructor="trainables.models.low_flow_hbv:LowFlowHbv", forms={}),
    "lstm:paper": replace(_as_published(_LSTM, "trainables.models.paper_lstm:PaperLstm"), predicts_relative_flow=True),
    "hbv:paper": _as_published(MODELS["hbv"], "trainables.models.hbv_paper:PaperHbv"),
    "hbv-beta:paper": _as_published(MODELS["hbv-beta"], "trainables.models.hbv_paper:PaperHbv"),
    "hbv-beta-gamma:paper": _as_published(MODELS["hbv-beta-gamma"], "trainables.models.hbv_paper:PaperHbv"),
}
BUILT_IN = MODELS | VARIANTS


@cache
def find(name: str) -> ModelSpec:
    """A built-in model, an entry point's, or `module:name`. The last two import the user's module."""
    if name in BUILT_IN:
        return replace(BUILT_IN[name], name=name)
    installed = {} if ":" in name else plugins.installed(ENTRY_POINTS)
    if ":" not in (reference := installed.get(name, name)):
        known = [*MODELS, *installed]
        raise InputError(
            f'unknown model "{name}".{suggestion(name, known)} The models are {listing(known, 20)}, '
            "or your own as module:name."
        )
    spec = plugins.load(reference, ModelSpec, "Make one with torch_model or hbv_model of flowkin.extending.")
    return replace(spec, name=reference, is_plug_in=True)


def build(name: str, hidden_size: int, scaler: Scaler, options: Options = ()) -> "Model":
    spec = find(name)
    model: Model = resolve_name(spec.constructor)(
        hidden_size, scaler, **spec.arguments, **{**spec.hyperparameters, **dict(options)}
    )
    return model
