"""A NeuralHydrology run as a base model."""

from dataclasses import replace
from pathlib import Path

from catchments.errors import InputError, listing
from catchments.headings import parse_heading
from catchments.store import PLACE, Store
from orchestrator.gauge.base import Base
from orchestrator.gauge.descriptors import Descriptors
from trainables import neuralhydrology

SIMILAR = 5  # few, since each simulated day is a window of its own


def _store_name(name: str, store: Store) -> str:
    heading = parse_heading(name)
    for candidate in (name.lower(), heading and heading.variable):
        if candidate in store.variables and candidate != "flow":
            return str(candidate)
    raise InputError(f'The run takes "{name}", which is none of the store\'s forcing: {listing(store.variables, 12)}.')


def imported_base(folder: Path, store: Store, twin: str | None) -> Base:
    network, seen = neuralhydrology.read_run(folder)
    if seen and twin in seen:
        raise InputError(
            f"{folder} was trained on gauge {twin}, so the record would not be a prediction. Use another base."
        )
    forcing, attributes = network.scaler.forcing, network.scaler.attributes
    forcing = replace(forcing, names=tuple(_store_name(name, store) for name in forcing.names))
    attributes = replace(attributes, names=tuple(name.lower() for name in attributes.names))
    network = replace(network, scaler=replace(network.scaler, forcing=forcing, attributes=attributes))
    others = [gauge for gauge in store.gauges if gauge != twin]
    unseen = [gauge for gauge in others if gauge not in (seen or ())]
    notes: tuple[str, ...] = ()
    if seen is None or len(unseen) < SIMILAR:
        unseen = others
        notes = (
            "The imported base may have been trained on the similar gauges, so the skill to expect may be too high.",
        )
    table = store.numeric_attributes(dict.fromkeys([*attributes.names, *PLACE]))
    sources = [gauge for gauge in others if gauge in (seen or ())] or others
    return Base((network,), Descriptors(table, sources), tuple(unseen), SIMILAR, False, notes)
