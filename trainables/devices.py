"""What a device can do."""

import os
from functools import cache
from importlib.util import find_spec

import torch


@cache
def is_fused(device: torch.device) -> bool:
    """Whether the Triton kernels serve it."""
    if device.type != "cuda":
        return os.environ.get("TRITON_INTERPRET") == "1"
    return (
        find_spec("triton") is not None and not torch.version.hip and torch.cuda.get_device_capability(device)[0] >= 8
    )
