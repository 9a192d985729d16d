"""The values that options take. Importing this loads no library, so `--help` may."""

from typing import Literal

DeviceChoice = Literal["auto", "cpu", "gpu"]
EffortName = Literal["quick", "cpu", "gpu"]
