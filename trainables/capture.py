"""Replaying a training step as a CUDA graph."""

from collections.abc import Callable

import torch

from trainables import devices


def replayable(step: Callable[[], None], device: torch.device, needed_bytes: int) -> Callable[[], None]:
    """`step` as a CUDA graph where the device can, and else `step` itself. It must have run once, to compile."""
    if device.type != "cuda" or not devices.is_fused(device):
        return step
    if torch.cuda.mem_get_info()[0] < 2 * needed_bytes + 2**30:
        torch.cuda.empty_cache()  # during a capture the allocator cannot do this itself
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()  # torch.cuda.graph would first wait for every other pack's stream
    try:
        step()
    finally:
        graph.capture_end()
    return graph.replay
