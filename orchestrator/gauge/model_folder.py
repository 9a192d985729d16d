"""A MODEL folder: everything needed to simulate one gauge, without the store."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from safetensors import SafetensorError

from catchments.errors import InputError, listing
from catchments.locations import Location
from orchestrator.gauge.forcing import Runnable, runnable
from orchestrator.gauge.intervals import Interval, Regime
from trainables.cost import Device
from trainables.network import Network

FILE = "model.json"
FORMAT, VERSION = "flowkin-model", 1
FILES = (FILE, "record.csv", "sources.parquet", "series.parquet", "report.html", "weights")
FLOWS = ["observed", "simulated", "lower", "upper"]
SECONDS_A_DAY = 86_400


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
        volumes = (depths * self.about["gauge"]["area"] * 1000 / SECONDS_A_DAY).add_suffix("_m3s")
        return pd.concat([pd.Series(dates, name="date"), depths, volumes], axis=1)

    def write(self, folder: Location) -> None:
        """Weights are named by their content and model.json comes last, so a model is replaced whole or not at all."""
        from hashlib import sha256

        members = []
        for network in self.networks:
            content = safetensors.numpy.save({name: np.array(own, order="C") for name, own in network.weights.items()})
            members.append({"weights": f"{sha256(content).hexdigest()[:16]}.safetensors", **network.description()})
            (folder / "weights" / members[-1]["weights"]).write(content)
        attributes = {name: None if np.isnan(value) else value for name, value in self.attributes.items()}
        parts = {"attributes": attributes, "regime": asdict(self.regime), "interval": asdict(self.interval)}
        content = json.dumps(
            {"format": FORMAT, "version": VERSION, **self.about, **parts, "members": members}, indent=1
        ).encode()
        (folder / FILE).write(content)
        for name in set((folder / "weights").names()) - {member["weights"] for member in members}:
            if name.endswith(".safetensors"):
                (folder / "weights" / name).remove()

    @classmethod
    def read(cls, folder: Location) -> "GaugeModel":
        if (about := _about(folder)) is None:
            raise InputError(f"{folder} is not a model: it has no readable {FILE}. Make one with `flowkin fit`.")
        if about["version"] > VERSION:
            raise InputError(
                f"{folder} has model format {about['version']}, and this flowkin reads {VERSION}. Upgrade it."
            )
        try:
            networks = tuple(
                Network.described(member, safetensors.numpy.load((folder / "weights" / member["weights"]).read()))
                for member in about.pop("members")
            )
            attributes = pd.Series(about.pop("attributes"), dtype=float)
            return cls(about, networks, attributes, Regime(**about.pop("regime")), Interval(**about.pop("interval")))
        except (KeyError, TypeError, FileNotFoundError, SafetensorError) as error:
            raise InputError(f"The model {folder} is damaged: {error}. Fit it again.") from None


def _about(folder: Location) -> dict[str, Any] | None:
    try:
        about = json.loads((folder / FILE).read())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return about if isinstance(about, dict) and about.get("format") == FORMAT else None


def require_writable(folder: Location, gauge: str) -> None:
    """Only an earlier model of the same gauge is ever overwritten."""
    about, taken = _about(folder), [name for name in folder.names() if name in FILES]
    if about is None and set(taken) - {"weights"}:
        raise InputError(
            f"{folder} is not a model, and fitting would overwrite its {listing(taken)}. Choose another --out."
        )
    if about and about["gauge"]["id"] != gauge:
        raise InputError(f"{folder} holds the model of {about['gauge']['id']}. Remove it, or choose another --out.")
    (folder / ".writable").write(b"")  # better to fail now than after the training
    (folder / ".writable").remove()
