"""The file that makes a folder a store, and says where each gauge's days lie."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from catchments.errors import InputError
from catchments.locations import Location

FILE = "store.json"
FORMAT = "flowkin-store"
VERSION = 1


@dataclass(frozen=True)
class Manifest:
    name: str
    generated: bool
    period: str
    variables: list[str]
    default_attributes: list[str]
    flow_derived: list[str]
    attributes: str  # the name of a file in attributes/
    records: dict[str, tuple[str, int, str]]  # gauge -> the name of a file in series/, first row, period
    digest: str
    why_absent: dict[str, str] = field(default_factory=dict)  # a variable that could not be computed -> why

    @classmethod
    def read(cls, store: Location) -> "Manifest":
        try:
            content = json.loads((store / FILE).read())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{store} is not a store: it has no {FILE}. Make one with `flowkin prepare SOURCE STORE`."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot read the store {store}: {error}") from None
        except ValueError:
            content = None
        if isinstance(content, dict) and content.pop("format", None) == FORMAT:
            version = content.pop("version", None)
            if version != VERSION:
                raise InputError(
                    f"{store} has store format {version}, and this flowkin reads format {VERSION}. "
                    "Upgrade flowkin, or prepare the store again in a new folder."
                )
            with suppress(TypeError):
                return cls(**content)
        raise InputError(f"{store} is not a store, or its {FILE} is damaged. Prepare it again in a new folder.")

    def write(self, store: Location) -> None:
        (store / FILE).write(json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}).encode())

    def files(self, store: Location) -> set[Location]:
        shards = {store / "series" / shard for shard, _, _ in self.records.values()}
        return {store / "attributes" / self.attributes, *shards}
