"""Replaying a training step as a CUDA graph."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch

from catchments.errors import first_line
from trainables import devices


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A collection may destroy an earlier pack's graph, which CUDA forbids during a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _capture(step: Callable[[], None]) -> torch.cuda.CUDAGraph:
    graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
    # Not torch.cuda.graph, which first waits for every other pack's stream. Other threads may go on using CUDA.
    graph.capture_begin(pool, capture_error_mode="thread_local")
    try:
        try:
            step()
        except BaseException:
            with suppress(RuntimeError):  # it would say only that an earlier error spoiled the capture
                graph.capture_end()
            raise
        graph.capture_end()
    except BaseException:
        # Where `capture_end` fails, torch 2.11's allocator takes the capture to be under way, and never frees again.
        with suppress(RuntimeError, AttributeError):
            torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
        raise
    return graph


def replayable(step: Callable[[], None], device: torch.device, needed_bytes: int) -> Callable[[], None]:
    """`step` as a CUDA graph where the device can, and else `step` itself.

    It must have run once, to compile, and the current stream must not be the default one. A capture runs nothing on
    the device, so one that fails leaves the weights as they were.
    """
    if not devices.can_capture(device):
        return step
    if torch.cuda.mem_get_info()[0] < 2 * needed_bytes + 2**30:
        torch.cuda.empty_cache()  # during a capture the allocator cannot do this itself
    try:
        with _no_garbage_collection():
            return _capture(step).replay
    except torch.OutOfMemoryError:
        raise  # a smaller pack may fit
    except Exception as error:
        devices.turn_off("graphs", f"a capture failed with {first_line(error)}")
        return step
