"""The walks through time, as loops that the compiler turns into vector instructions. All is float32.

    z       [days + 1, batch, inputs + H]    each day's inputs, beside the hidden state of the day before
    gates   [days, batch, 4H]                in torch's order; the way back overwrites them with their gradients
    cells   [days + 1, batch, H]
    panels  [columns / LANES, terms, LANES]  a matrix of weights, cut into strips

H is a multiple of LANES. One file holds all, since Numba's cache watches only a function's own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32
from numpy.polynomial import Polynomial

ROWS, LANES = 4, 16  # of the piece of a product that stays in registers
_WINDOWS = 16  # walked together, so that their day stays in the cache
_ONE, _HALF, _SATURATED = float32(1), float32(0.5), float32(8)
# NaN and infinity keep their meaning: they are how a diverged fit shows.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "nogil": True}
_inlined = njit(forceinline=True, **_OPTIONS)


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither this folder nor the user's cache can be written
        return njit(**_OPTIONS)(function)


def _lambert(levels: int) -> list[tuple[float32, ...]]:
    """tanh(x) / x = 1 / (1 + x² / (3 + x² / (5 + …))), cut short, as two polynomials in x², highest power first."""
    above, below = Polynomial([0]), Polynomial([1])
    for odd in range(2 * levels - 1, 0, -2):
        above, below = below, odd * below + Polynomial([0, 1]) * above
    return [tuple(float32(value / below.coef[0]) for value in part.coef[::-1]) for part in (above, below)]


_ABOVE, _BELOW = _lambert(12)


@_inlined
def _tanh(x: float32) -> float32:
    """Within 1e-6. The C library's takes one value at a time."""
    x = _SATURATED if x > _SATURATED else x
    x = -_SATURATED if x < -_SATURATED else x
    above, below = _ABOVE[0], _BELOW[0]
    for value in _ABOVE[1:]:
        above = above * (x * x) + value
    for value in _BELOW[1:]:
        below = below * (x * x) + value
    return x * above / below


@_inlined
def _sigmoid(x: float32) -> float32:
    return _HALF + _HALF * _tanh(_HALF * x)


@intrinsic
def _add_piece(_: Any, total: Any, values: Any, panels: Any, row: Any, panel: Any) -> Any:
    """Adds values[row : row + ROWS] @ panels[panel] to its place in `total`.

    Numba has no vector type, and without one the sums would go through memory at every term.
    """
    signature = types.void(total, values, panels, types.intp, types.intp)

    def build(context: Any, code: Any, _: Any, arguments: Any) -> None:
        *arrays, row, panel = arguments
        total, values, panels = (
            (kind, context.make_array(kind)(context, code, array)) for kind, array in zip(signature.args, arrays)
        )
        vector, number = ir.VectorType(ir.FloatType(), LANES), row.type

        def at(array: Any, *indices: Any, kind: Any = vector) -> Any:
            return code.bitcast(cgutils.get_item_pointer(context, code, array[0], array[1], indices), kind.as_pointer())

        last = code.sub(code.extract_value(total[1].shape, 0), number(1))
        rows = [code.add(row, number(offset)) for offset in range(ROWS)]
        rows = [code.select(code.icmp_signed("<", row, last), row, last) for row in rows]  # spare ones repeat the last
        places = [at(total, row, code.mul(panel, number(LANES))) for row in rows]
        sums = [cgutils.alloca_once_value(code, code.load(place, align=4)) for place in places]
        with cgutils.for_range(code, code.extract_value(values[1].shape, 1)) as term:
            weights = code.load(at(panels, panel, term.index, number(0)), align=4)
            for row, own in zip(rows, sums):
                value = code.load(at(values, row, term.index, kind=vector.element))
                spread = code.insert_element(vector(None), value, number(0))
                spread = code.shuffle_vector(spread, spread, ir.VectorType(ir.IntType(32), LANES)(None))
                product = code.fmul(spread, weights, flags=["contract"])
                code.store(code.fadd(code.load(own), product, flags=["contract"]), own)
        for place, own in zip(places, sums):
            code.store(code.load(own), place, align=4)

    return signature, build


@_inlined
def _add_product(total: np.ndarray, values: np.ndarray, panels: np.ndarray) -> None:
    """For so few rows, BLAS spends longer cutting the weights into panels than multiplying. These are cut once."""
    for panel in range(len(panels)):
        for row in range(0, len(total), ROWS):
            _add_piece(total, values, panels, row, panel)  # type: ignore[call-arg]


@_inlined
def _parts(gates: np.ndarray, hidden: int) -> tuple[np.ndarray, ...]:
    return gates[:hidden], gates[hidden : 2 * hidden], gates[2 * hidden : 3 * hidden], gates[3 * hidden :]


@_compiled
def forward(z: np.ndarray, panels: np.ndarray, bias: np.ndarray, gates: np.ndarray, cells: np.ndarray) -> None:
    """bias: [batch, 4H]. `gates` and `cells` may have room for one day and two, where no way back needs them."""
    hidden = cells.shape[2]
    for first in range(0, len(bias), _WINDOWS):
        windows = range(first, min(first + _WINDOWS, len(bias)))
        for day in range(len(z) - 1):
            today, before, after = gates[day % len(gates)], cells[day % len(cells)], cells[(day + 1) % len(cells)]
            for window in windows:
                for unit in range(4 * hidden):
                    today[window, unit] = bias[window, unit]
            _add_product(today[first : windows.stop], z[day, first : windows.stop], panels)
            for window in windows:
                (i, f, g, o), h = _parts(today[window], hidden), z[day + 1, window, -hidden:]
                for unit in range(hidden):
                    i[unit], f[unit] = _sigmoid(i[unit]), _sigmoid(f[unit])
                for unit in range(hidden):
                    g[unit], o[unit] = _tanh(g[unit]), _sigmoid(o[unit])
                for unit in range(hidden):
                    after[window, unit] = c = f[unit] * before[window, unit] + i[unit] * g[unit]
                    h[unit] = o[unit] * _tanh(c)


@_compiled
def backward(given: np.ndarray, panels: np.ndarray, gates: np.ndarray, cells: np.ndarray, bias: np.ndarray) -> None:
    """given: [scored, batch, H], the gradient of the last hidden states. That of the bias is added to `bias`."""
    hidden, unscored = cells.shape[2], len(gates) - len(given)
    for first in range(0, len(bias), _WINDOWS):
        windows = range(first, min(first + _WINDOWS, len(bias)))
        dh, dc = np.zeros((len(windows), hidden), float32), np.zeros((len(windows), hidden), float32)
        for day in range(len(gates) - 1, -1, -1):
            for row, window in enumerate(windows):
                di, df, dg, do = _parts(gates[day, window], hidden)
                for unit in range(hidden if day >= unscored else 0):
                    dh[row, unit] += given[day - unscored, window, unit]
                for unit in range(hidden):
                    o, squashed, d = do[unit], _tanh(cells[day + 1, window, unit]), dh[row, unit]
                    dc[row, unit] += d * o * (_ONE - squashed * squashed)
                    do[unit], dh[row, unit] = d * squashed * o * (_ONE - o), 0
                for unit in range(hidden):
                    i, f, g, d = di[unit], df[unit], dg[unit], dc[row, unit]
                    di[unit], dg[unit] = d * g * i * (_ONE - i), d * i * (_ONE - g * g)
                    df[unit], dc[row, unit] = d * cells[day, window, unit] * f * (_ONE - f), d * f
                for unit in range(4 * hidden):
                    bias[window, unit] += gates[day, window, unit]
            _add_product(dh, gates[day, first : windows.stop], panels)
