"""Readers of published datasets. Each returns None for a folder that is not in its layout."""

from collections.abc import Callable
from pathlib import Path

from catchments.errors import InputError
from catchments.readers import camels_gb, camels_us
from catchments.readers.download import Download

# Keyed by the layout, in the words shown to a user whose folder matches none.
READERS: dict[str, Callable[[Path, str | None], Download | None]] = {
    camels_gb.LAYOUT: camels_gb.read,
    camels_us.LAYOUT: camels_us.read,
}


def recognise(folder: Path, forcing: str | None = None) -> Download:
    if not folder.is_dir():
        advice = "Unpack it first." if folder.suffix.lower() == ".zip" else "Give the folder that holds the dataset."
        raise InputError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}. {advice}")
    for read in READERS.values():
        if download := read(folder, forcing):
            if forcing and not download.forcing:
                raise InputError(f"{download.name} has only one forcing product. Leave out --forcing.")
            return download
    raise InputError(f"{folder} is not in a layout that flowkin reads. It looked for {'; '.join(READERS)}.")
