"""A MODEL folder: everything needed to simulate one gauge, without the store."""

from dataclasses import asdict, dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from safetensors import SafetensorError

from catchments.errors import InputError, listing
from catchments.formats import MODEL
from catchments.locations import Location
from catchments.units import to_m3_per_second
from orchestrator.gauge.forcing import Runnable, runnable
from orchestrator.gauge.intervals import Interval, Regime
from trainables.cost import Device
from trainables.network import Network

FILES = (MODEL.file, "record.csv", "sources.parquet", "series.parquet", "report.html", "weights")
FLOWS = ["observed", "simulated", "lower", "upper"]


def member_flows(networks: tuple[Network, ...], forcing: Runnable, device: Device = "cpu") -> np.ndarray:
    """[members, days], mm/day."""
    from trainables.inference import flows

    return np.where(forcing.blank, np.nan, flows(networks, forcing.dataset, forcing.span, device)[:, 0].clip(0))


@dataclass(frozen=True, eq=False)
class GaugeModel:
    about: dict[str, Any]  # gauge, flow_period, flow_days, skill, notes and data, as in model.json
    networks: tuple[Network, ...]  # the ensemble
    attributes: pd.Series  # as the networks take them
    regime: Regime
    interval: Interval

    def runnable(self, series: pd.DataFrame) -> Runnable:
        lead = self.networks[0]
        return runnable(series, lead.scaler.forcing.names, self.attributes, lead.warm_up)

    def record(self, forcing: Runnable, members: np.ndarray, observed: pd.Series) -> pd.DataFrame:
        """The daily table of `member_flows` under that forcing, beside the observed flow."""
        dates = forcing.span.period.dates()
        flows = (observed.reindex(dates).to_numpy(), members.mean(0), *self.interval.around(self.regime, members))
        depths = pd.DataFrame(dict(zip(FLOWS, flows)), dtype=float)
        volumes = to_m3_per_second(depths, self.about["gauge"]["area"]).add_suffix("_m3s")
        return pd.concat([pd.Series(dates, name="date"), depths, volumes], axis=1)

    def write(self, folder: Location) -> None:
        """Weights are named by their content and model.json comes last, so a model is replaced whole or not at all."""
        members = []
        for network in self.networks:
            content = safetensors.numpy.save({name: np.array(own, order="C") for name, own in network.weights.items()})
            members.append({"weights": f"{sha256(content).hexdigest()[:16]}.safetensors", **network.description()})
            (folder / "weights" / members[-1]["weights"]).write(content)
        attributes = {name: None if np.isnan(value) else value for name, value in self.attributes.items()}
        parts = {"attributes": attributes, "regime": asdict(self.regime), "interval": asdict(self.interval)}
        MODEL.write(folder, {**self.about, **parts, "members": members})
        for name in set((folder / "weights").names()) - {member["weights"] for member in members}:
            if name.endswith(".safetensors"):
                (folder / "weights" / name).remove()

    @classmethod
    def read(cls, folder: Location) -> "GaugeModel":
        about = description(folder)
        try:
            networks = tuple(
                Network.described(member, safetensors.numpy.load((folder / "weights" / member["weights"]).read()))
                for member in about.pop("members")
            )
            attributes = pd.Series(about.pop("attributes"), dtype=float)
            return cls(about, networks, attributes, Regime(**about.pop("regime")), Interval(**about.pop("interval")))
        except (KeyError, TypeError, FileNotFoundError, SafetensorError) as error:
            raise InputError(f"The model {folder} is damaged: {error}. Fit it again.") from None


def description(folder: Location) -> dict[str, Any]:
    """The content of model.json."""
    if (about := MODEL.read(folder)) is None:
        raise InputError(f"Cannot read {folder / MODEL.file}, so the folder is not a model. `flowkin fit` makes one.")
    return about


def require_writable(folder: Location, gauge: str) -> None:
    """Only an earlier model of the same gauge is ever overwritten."""
    about, taken = MODEL.read(folder), [name for name in folder.names() if name in FILES]
    if about is None and set(taken) - {"weights"}:
        raise InputError(
            f"{folder} is not a model, and fitting would overwrite its {listing(taken)}. Choose another --out."
        )
    if about and about["gauge"]["id"] != gauge:
        raise InputError(f"{folder} holds the model of {about['gauge']['id']}. Remove it, or choose another --out.")
    (folder / ".writable").write(b"")  # better to fail now than after the training
    (folder / ".writable").remove()
