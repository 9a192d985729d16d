"""Reading a study: a preset's values, overridden by the user's."""

import os
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from catchments.errors import InputError, listing, suggestion
from catchments.locations import Location, Where
from orchestrator.settings import Study
from orchestrator.transfer.study import TransferStudy
from orchestrator.ungauged.study import UngaugedStudy

PRESETS: dict[str, type[Study]] = {
    "camels-gb-transfer": TransferStudy,
    "camels-us-ungauged": UngaugedStudy,
}
LARGEST_FILE = 2**20

StudyLike = Where | Mapping[str, Any]


def preset_text(name: Any) -> str:
    if not isinstance(name, str) or name not in PRESETS:
        problem = (
            f'There is no preset "{name}".{suggestion(str(name), PRESETS)}' if name else "A study names a `preset`."
        )
        raise InputError(f"{problem} The presets are {listing(PRESETS)}.")
    return (files("orchestrator") / "presets" / f"{name}.yaml").read_text("utf-8")


def _parse(text: str | bytes) -> Any:
    # The base loader leaves every scalar as text: gauge ids keep their leading zeros, and pydantic reads the numbers.
    return _with_nulls(YAML(typ="base", pure=True).load(text))


def _with_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nulls(part) for key, part in value.items()}
    return None if isinstance(value, str) and value.lower() in ("", "~", "null", "none") else value


def _read(file: Location) -> dict[str, Any]:
    try:
        content = file.read()
        if len(content) > LARGEST_FILE:
            raise InputError(f"{file} is over {LARGEST_FILE >> 20} MB, which is too large for a study file.")
        given = _parse(content)
    except OSError as error:
        raise InputError(
            f"Cannot read the study file {file}: {os.strerror(error.errno) if error.errno else error}."
        ) from None
    except YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {str(error).partition('To suppress')[0].strip()}") from None
    if not isinstance(given, dict):
        raise InputError(f"{file} is not a study file. Start from `flowkin init {next(iter(PRESETS))}`.")
    return given


def _explain(error: ValidationError) -> str:
    problems: dict[str, str] = {}
    for problem in error.errors():
        where = ".".join(
            part for part in problem["loc"] if isinstance(part, str) and part.isidentifier() and part.islower()
        )
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("value_error", "missing"):
            message += f", not {problem['input']!r:.60}."
        problems.setdefault(where, f"{where}: {message}" if where else message)
    return "\n".join(problems.values())


def load(study: StudyLike) -> Study:
    """From a YAML file, or from a mapping with the same keys."""
    given = dict(study) if isinstance(study, Mapping) else _read(Location.of(study))
    values = _parse(preset_text(given.get("preset")))
    PRESETS[values["preset"]].superseded(given, values)
    for key, value in given.items():
        merge = isinstance(value, Mapping) and isinstance(values.get(key), dict)
        values[key] = {**values[key], **value} if merge else value
    try:
        return PRESETS[values["preset"]].model_validate(values).resolved()
    except ValidationError as error:
        raise InputError(f"{'The study' if isinstance(study, Mapping) else study}: {_explain(error)}") from None
