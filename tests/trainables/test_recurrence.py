"""The CPU's LSTM, against torch.nn.LSTM in float64."""

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.kernel_error import problem
from trainables import recurrence


def reference(daily, static, wx, wh, bias, scored):
    lstm = torch.nn.LSTM(wx.shape[1], wh.shape[1]).double()
    weights = dict(zip(lstm.state_dict(), [wx, wh, bias, torch.zeros_like(bias)]))
    x = torch.cat([daily, static.expand(len(daily), -1, -1)], 2)
    return torch.func.functional_call(lstm, weights, x)[0][-scored:]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["compiled", "on torch"])
@given(
    st.integers(1, 70), st.integers(1, 40), st.integers(1, 37), st.integers(1, 9), st.integers(0, 5), st.floats(0, 1)
)
@example(hidden=64, days=730, batch=16, inputs=3, attributes=21, share=0.5)
def test_states_and_gradients_of_any_shape(dtype, hidden, days, batch, inputs, attributes, share):
    values = [value.detach().to(dtype) for value in problem(hidden, 2, days, batch, inputs, attributes)[0][:5]]
    learned, scored = [value.requires_grad_() for value in (values[0], *values[2:])], max(1, round(share * days))
    got = recurrence.states(*values, scored)[1]
    want = reference(*(value[1].double() for value in values), scored)
    direction = torch.randn(want.shape, generator=torch.Generator().manual_seed(0))
    results = ([states, *torch.autograd.grad((states * direction).sum(), learned)] for states in (got, want))
    for ours, theirs in zip(*results):
        assert (ours - theirs).norm() <= 3e-4 * theirs.norm()
    with torch.no_grad():  # which saves nothing for the way back
        assert torch.equal(recurrence.states(*values, scored)[1], got)


@pytest.mark.parametrize("size", [1e-4, 1, 30, 1e30])
def test_gates_are_exact_from_nearly_linear_to_saturated(size):
    daily, static = torch.linspace(-size, size, 2001).view(1, 1, -1, 1), torch.zeros(1, 2001, 0)
    weights = torch.ones(1, 4, 1), torch.zeros(1, 4, 1), torch.zeros(1, 4)
    x = daily.double()
    want = x.sigmoid() * (x.sigmoid() * x.tanh()).tanh()
    torch.testing.assert_close(recurrence.states(daily, static, *weights, 1).double(), want, atol=1e-6, rtol=0)


def test_a_nan_reaches_its_own_window_and_no_other():
    values = problem(20, 1, 5, 6)[0][:5]
    values[0][0, 1, 5, 0] = torch.nan
    spoiled = recurrence.states(*values, 1)[0, 0].isnan()
    assert spoiled[5].all() and not spoiled[:5].any()
