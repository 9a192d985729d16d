"""Checking the LSTM that a device would train with against `torch.lstm` on the CPU, forward and backward."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from catchments.errors import InputError, first_line
from trainables import capture, devices, recurrence

# Hidden size and batch, to cover each kind of kernel and each narrow tile. A CPU has one kernel, and checks the first.
SHAPES = ((64, 16), (64, 8), (128, 4), (256, 8))
DAILY, STATIC, MEMBERS, DAYS, SCORED = 3, 21, 2, 21, 5
TOLERANCE = 1e-2  # relative to the norm; float16 operands give about 5e-4, and a CPU's bfloat16 several times that


class UnusableGpu(InputError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"Cannot train on a GPU: {reason}.")
        self.reason = reason


@dataclass(frozen=True)
class SelfCheck:
    """Each check's result, in words."""

    lstm: str
    graphs: str | None = None


def _problem(seed: int, hidden: int, batch: int) -> list[Tensor]:
    """The arguments of `recurrence.states`, and then a gradient for its result."""
    random = torch.Generator().manual_seed(seed)
    inputs = [(DAYS, batch, DAILY), (batch, STATIC)]
    weights = [(4 * hidden, DAILY + STATIC), (4 * hidden, hidden), (4 * hidden,)]
    return [
        torch.randn(MEMBERS, *shape, generator=random, dtype=torch.float32)
        * (0.8 / hidden**0.5 if shape in weights else 0.5)
        for shape in (*inputs, *weights, (batch, 2 * hidden), (SCORED, batch, hidden))
    ]


def _solve(problem: Sequence[Tensor], on_torch: bool = False) -> list[Tensor]:
    """The hidden states, the state to carry on from, and each weight's gradient."""
    daily, static, *values, start, gradient = problem
    state = start.clone()
    wx, wh, bias = weights = [value.detach().requires_grad_() for value in values]
    with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
        if on_torch:
            members = zip(daily, static, wx, wh, bias, state)
            hidden = torch.stack([recurrence.on_torch(x, a, u, v, b, SCORED, own) for x, a, u, v, b, own in members])
        else:
            hidden = recurrence.states(daily, static, wx, wh, bias, SCORED, state)
        return [hidden.detach(), state, *torch.autograd.grad(hidden, weights, gradient)]


def _compare(*solved: tuple[Sequence[Tensor], Sequence[Tensor]]) -> str:
    """Each is the results of a problem, and the problem."""
    errors = [
        (ours.cpu() - theirs).norm() / theirs.norm()
        for results, problem in solved
        for ours, theirs in zip(results, _solve([values.double() for values in problem], on_torch=True))
    ]
    if not (error := torch.stack(errors).max().item()) <= TOLERANCE:  # NaN fails too
        raise ArithmeticError(f"the result differs from torch.lstm's by {error:.1e}, and {TOLERANCE:.0e} is allowed")
    return f"within {error:.0e} of torch.lstm"


def _check_lstm(device: torch.device) -> str:
    problems = [_problem(0, *shape) for shape in (SHAPES if device.type == "cuda" else SHAPES[:1])]
    return _compare(*((_solve([values.to(device) for values in problem]), problem) for problem in problems))


def _check_replay(device: torch.device) -> str | None:
    """The graph is captured on one problem and replayed on another. None if the capture fails."""
    with torch.cuda.stream(torch.cuda.Stream()):  # the default stream cannot be captured
        given, other = [values.to(device) for values in _problem(0, *SHAPES[0])], _problem(1, *SHAPES[0])
        results = [torch.zeros_like(values) for values in _solve(given)]

        def step() -> None:
            for result, values in zip(results, _solve(given)):
                result.copy_(values)

        if (replay := capture.replayable(step, device, 0)) is step:
            return None
        for place, values in zip(given, other):
            place.copy_(values)
        replay()
        return _compare((results, other))


def _turn_off(feature: devices.Feature, error: Exception, device: torch.device) -> None:
    # After some errors, such as an illegal address, a process can never use its GPU again.
    if device.type == "cuda" and devices.why_no_cuda():
        raise UnusableGpu(
            f"the check of the {feature} left it unusable, with {first_line(error)}. Set FLOWKIN_KERNELS=0 to use cuDNN"
        ) from error
    devices.turn_off(feature, f"their check failed with {first_line(error)}")


def check(device: torch.device) -> SelfCheck:
    """Turns off the kernels or the graphs if they fail. A GPU on which cuDNN fails too is unusable."""
    lstm = replay = None
    if devices.is_fused(device):
        try:
            lstm = f"Triton kernels, {_check_lstm(device)}"
        except Exception as error:  # the compilers' errors share no base class
            _turn_off("kernels", error, device)
    elif device.type == "cuda" and (reason := devices.why_no_kernels(device)):
        devices.turn_off("kernels", reason)
    if device.type != "cuda":
        return SelfCheck(lstm or f"CPU kernels, {_check_lstm(device)}")
    if lstm is None:
        try:
            lstm = f"cuDNN, {_check_lstm(device)}"
        except Exception as error:
            raise UnusableGpu(f"cuDNN's LSTM failed its check with {first_line(error)}") from error
    if devices.can_capture(device):
        try:
            replay = _check_replay(device)
        except Exception as error:
            _turn_off("graphs", error, device)
    return SelfCheck(lstm, f"replayed, {replay}" if replay else "off")


@cache
def check_gpu() -> SelfCheck:
    """Once for each process. Raises UnusableGpu."""
    if reason := devices.why_no_cuda():
        raise UnusableGpu(reason)
    return check(torch.device("cuda"))
