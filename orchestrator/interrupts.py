"""SIGTERM, which `ray job stop`, Slurm and Kubernetes send, ends a run as Ctrl-C does."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def sigterm_restored() -> Iterator[bool]:
    """Undoes what the block does to SIGTERM's handler. Yields whether this thread can have one."""
    handler = signal.getsignal(signal.SIGTERM)
    able = handler is not None and threading.current_thread() is threading.main_thread()
    try:
        yield able
    finally:
        if able:
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    with sigterm_restored() as able:
        if able:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        yield
