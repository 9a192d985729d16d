"""What a device can do. A feature that has failed in this process stays off."""

import os
import sys
import warnings
from functools import cache
from importlib.util import find_spec
from typing import Literal

import torch

from catchments.errors import first_line

Feature = Literal["kernels", "graphs"]
_FALLBACKS: dict[Feature, str] = {
    "kernels": "The Triton kernels are off, and cuDNN trains one fit at a time, which is many times slower",
    "graphs": "CUDA graphs are off, and steps run eagerly, which is slower",
}
failures: dict[Feature, str] = {}  # why each is off


def turn_off(feature: Feature, reason: str) -> None:
    failures[feature] = reason
    warnings.warn(f"{_FALLBACKS[feature]}: {reason}.", RuntimeWarning, stacklevel=2)


@cache
def why_no_kernels(device: torch.device) -> str | None:
    """What rules the Triton kernels out on this GPU before they are tried."""
    if os.environ.get("FLOWKIN_KERNELS") == "0":
        return "FLOWKIN_KERNELS is 0"
    if torch.version.hip:
        return "they are written for NVIDIA's cards"
    if (capability := torch.cuda.get_device_capability(device)) < (8, 0):
        return f"they need compute capability 8.0, and this card has {capability[0]}.{capability[1]}"
    return None if find_spec("triton") else "Triton is not installed"


def is_fused(device: torch.device) -> bool:
    """Whether the Triton kernels serve it."""
    if "kernels" in failures:
        return False
    return why_no_kernels(device) is None if device.type == "cuda" else os.environ.get("TRITON_INTERPRET") == "1"


def can_capture(device: torch.device) -> bool:
    """Whether training steps on it are replayed as CUDA graphs."""
    return device.type == "cuda" and is_fused(device) and "graphs" not in failures


def why_no_cuda() -> str | None:
    """None if a real operation on the GPU gives the right answer.

    `torch.cuda.is_available()` is not enough: it is true for a card that this build of torch has no code for.
    """
    if sys.platform == "darwin":
        return "flowkin does not train on a Mac's GPU"
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is a build without CUDA"
    card = "it"
    try:
        card = f"the {torch.cuda.get_device_name()}"
        ones = torch.ones(8, 8, device="cuda")
        total = (ones @ ones).sum().item()
    except Exception as error:  # torch's errors here share no base class
        return f"torch {torch.__version__} cannot use {card}: {first_line(error)}"
    return None if total == 8**3 else f"torch {torch.__version__} gets a wrong matrix product on {card}"
