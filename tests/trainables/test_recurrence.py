import pytest
import torch

from benchmarks.kernel_error import problem
from trainables import recurrence


@pytest.mark.parametrize("batch", [3, 30], ids=["static inputs folded", "not folded"])
def test_the_unfused_path_is_torchs_lstm(batch):
    (daily, static, *weights, _), _ = problem(9, members=2, days=20, batch=batch)
    lstm = torch.nn.LSTM(24, 9)
    given = dict(zip(lstm.state_dict(), [*(weight[1] for weight in weights), torch.zeros(36)]))
    want = torch.func.functional_call(lstm, given, torch.cat([daily[1], static[1].expand(20, -1, -1)], 2))[0][-5:]
    got = recurrence.states(daily, static, *weights, 5)[1]
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().sum(), weights) for y in (got, want)), atol=1e-4, rtol=1e-4
    )
