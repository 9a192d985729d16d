"""Files and folders on a local disk, a network disk or in a bucket, through pyarrow's file systems."""

import os
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import fs

from catchments.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_DRAFT = ".writing-"
_ABANDONED_SECONDS = 60  # no write takes this long


@cache
def _file_system(root: str) -> tuple[fs.FileSystem, str]:
    if "://" not in root:
        return fs.LocalFileSystem(), root
    try:
        return fs.FileSystem.from_uri(root)
    except (pa.ArrowException, OSError) as error:
        shown = str(Location(root))
        raise InputError(f"Cannot open {shown}: {str(error).replace(root, shown)}") from None


@dataclass(frozen=True)
class Location:
    """A path below an absolute folder or a URI. It means the same in every process, so it can go to workers."""

    root: str
    parts: tuple[str, ...] = ()

    @classmethod
    def of(cls, where: "Where") -> "Location":
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        return cls(text if "://" in text else Path(text).expanduser().absolute().as_posix())

    def __truediv__(self, name: str) -> "Location":
        return Location(self.root, (*self.parts, name))

    def __str__(self) -> str:
        """The address without its query or user part, which may hold credentials."""
        scheme, separator, rest = self.root.partition("://")
        root = scheme + separator + rest.partition("?")[0].rpartition("@")[2]
        return "/".join((root.rstrip("/"), *self.parts))

    @property
    def file_system(self) -> fs.FileSystem:
        return _file_system(self.root)[0]

    @property
    def path(self) -> str:
        """The path within `file_system`."""
        return "/".join((_file_system(self.root)[1].rstrip("/"), *self.parts))

    @property
    def is_local(self) -> bool:
        return isinstance(self.file_system, fs.LocalFileSystem)

    def exists(self) -> bool:
        return bool(self.file_system.get_file_info(self.path).type != fs.FileType.NotFound)

    def names(self) -> list[str]:
        """What this folder holds, less unfinished writes; nothing if the folder is absent."""
        found = self.file_system.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return sorted(entry.base_name for entry in found if not entry.base_name.startswith(_DRAFT))

    def read(self) -> bytes:
        with self.file_system.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write(self, content: bytes | pa.Buffer) -> None:
        """Write the whole file or nothing: a bucket's uploads are atomic, and on a disk a rename is."""
        if not self.is_local:
            with self.file_system.open_output_stream(self.path, compression=None) as stream:
                stream.write(content)
            return
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{_DRAFT}{uuid.uuid4().hex}")
        try:
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self)) from None  # not the draft's name, or none at all
        finally:
            with suppress(OSError):
                draft.unlink()

    def remove_drafts(self) -> None:
        """Delete the unfinished writes that killed processes left in this folder and below."""
        for draft in Path(self.path).rglob(f"{_DRAFT}*") if self.is_local else ():
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()

    def remove(self) -> None:
        """Delete this file, if it is there."""
        with suppress(FileNotFoundError):
            self.file_system.delete_file(self.path)

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        import pyarrow.parquet as pq

        with self.file_system.open_input_file(self.path) as file:
            return pq.ParquetFile(file).read(columns)

    def write_table(self, table: pa.Table) -> None:
        self.write(parquet_bytes(table))

    def write_frame(self, frame: "pd.DataFrame") -> None:
        self.write_table(pa.Table.from_pandas(frame, preserve_index=False))


Where = str | os.PathLike[str] | Location


def parquet_bytes(table: pa.Table) -> pa.Buffer:
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return sink.getvalue()
