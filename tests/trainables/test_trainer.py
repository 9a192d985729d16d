from dataclasses import replace

import numpy as np
import pytest
import torch

from catchments.metrics import nse
from trainables import models, runner
from trainables.fits import Job, Schedule
from trainables.state import State

PAPER = Schedule(3, None, 256, scored_days=1, simulated_days=1)


def assert_same(one, other, tolerance=0.0):
    assert one[0].error is None
    assert one[0].score == pytest.approx(other[0].score, abs=tolerance)
    assert tolerance or one[0].history == other[0].history
    assert (one[0].steps, one[0].best_round) == (other[0].steps, other[0].best_round)
    for name, values in one[1].items():
        np.testing.assert_allclose(values, other[1][name], atol=tolerance, rtol=0)


@pytest.mark.parametrize("schedule", [None, PAPER], ids=["fast", "paper"])
def test_a_fit_alone_equals_the_same_fit_in_a_pack(bench, schedule):
    bench.dataset.flow[3, 200:480] = np.nan  # so that its epochs are shorter than the others'
    fits = [
        bench.fit(schedule=schedule),
        bench.fit(slice(3, 6), schedule, seed=1, dropout=0.1),
        bench.fit(schedule=schedule, learning_rate=1e-3, modules=("head",)),
    ]
    for alone, packed in zip(bench.train(*fits), bench.train(*fits, packed=True)):
        assert_same(alone, packed, 2e-5)


def test_the_history_has_each_round_and_begins_with_the_untuned_model(bench):
    [(outcome, _), (tuned, _)] = bench.train(parent := bench.fit()) + bench.train(bench.fit(parent=parent))
    steps, losses, scores = zip(*outcome.history)
    assert steps == (5, 10, 15, 20)
    assert min(losses) > 0
    assert scores[outcome.best_round - 1] == max(scores) == pytest.approx(outcome.score, abs=1e-5)
    assert tuned.history[0] == (0, None, max(scores))


def test_a_member_that_diverges_fails_alone(bench):
    good, bad = bench.fit(), bench.fit(learning_rate=1e12)
    survivor, (failure, weights) = bench.train(good, bad, packed=True)
    assert "diverged" in failure.error
    assert failure.score is None
    assert weights is None
    assert_same(survivor, bench.train(good)[0], 2e-5)


def test_the_score_is_the_median_nse_of_the_saved_predictions(bench):
    fit, trainer = bench.fit(slice(4)), bench.trainer()
    [(outcome, _)] = bench.train(fit, trainer=trainer)
    simulated = trainer.cache.predictions(fit)["0.flow"]
    observed = bench.dataset.flow[:4, bench.dataset.days(bench.validation)]
    assert simulated.min() >= 0
    assert outcome.score == pytest.approx(np.median(list(map(nse, observed, simulated))), abs=1e-5)


def test_early_stopping_restores_the_best_weights(bench):
    schedule = replace(PAPER, rounds=60, patience=2)
    [(stopped, weights)] = bench.train(bench.fit(schedule=schedule, learning_rate=0.1))
    steps_an_epoch = bench.train(bench.fit(schedule=replace(schedule, rounds=1)))[0][0].steps
    assert stopped.steps == (stopped.best_round + 2) * steps_an_epoch < 60 * steps_an_epoch

    unvalidated = bench.fit(schedule=replace(PAPER, rounds=stopped.best_round), learning_rate=0.1)
    [(_, at_best)] = bench.train(replace(unvalidated, task=replace(unvalidated.task, validation=None)))
    assert all(np.array_equal(weights[name], at_best[name]) for name in weights)


def test_a_prefix_and_its_rest_equal_the_whole(bench):
    whole, trainer = bench.fit(), bench.trainer()
    [(prefix, _)] = bench.train(replace(whole, until=2), trainer=trainer)
    assert prefix.steps == 10
    assert trainer.cache.keys("checkpoints") == {whole.key}
    assert_same(bench.train(whole, trainer=trainer)[0], bench.train(whole)[0])
    assert not trainer.cache.keys("checkpoints")


def test_a_prefix_that_waits_for_its_pack_goes_on_as_the_whole(bench):
    whole, trainer = bench.fit(), bench.trainer()
    bench.train(replace(whole, until=2), *(bench.fit(seed=seed) for seed in (1, 2, 3)), trainer=trainer, packed=True)
    assert_same(bench.train(whole, trainer=trainer)[0], bench.train(whole)[0], 2e-5)


def test_an_interrupted_fit_resumes_from_its_checkpoint(bench, monkeypatch):
    fit, trainer = bench.fit(), bench.trainer(checkpoint_seconds=0)
    progress = trainer.train([Job(fit)])
    while (trainer.cache.read("checkpoints", fit.key) or {"rounds": 0})["rounds"] < 3:
        next(progress)
        trainer._writer.submit(int).result()  # which waits for the checkpoint
    undisturbed, steps, optimiser_step = bench.train(fit)[0], [], State.optimiser_step
    monkeypatch.setattr(State, "optimiser_step", lambda *arguments: steps.append(optimiser_step(*arguments)))
    assert_same(bench.train(fit, trainer=trainer)[0], undisturbed)
    assert len(steps) == 5


@pytest.mark.parametrize("module", ["lstm", "head"])
def test_fine_tuning_changes_only_the_chosen_modules(bench, module):
    parent = bench.fit()
    child = bench.fit(slice(3, 4), parent=parent, modules=(module,))
    child = replace(child, task=replace(child.task, validation=None))
    (_, before), (_, after) = bench.train(parent)[0], bench.train(child)[0]  # the second trains its parent on demand
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {name for name in before if name.startswith(module)}


def test_the_untuned_model_is_a_candidate(bench):
    parent = bench.fit()
    (first, before), (ruined, after) = (
        bench.train(parent)[0],
        bench.train(bench.fit(parent=parent, learning_rate=30))[0],
    )
    assert (ruined.best_round, ruined.score) == (0, first.score)
    assert all(np.array_equal(before[name], after[name]) for name in before)


def test_only_the_best_of_a_race_keep_their_weights(bench):
    fits, trainer = [bench.fit(learning_rate=rate) for rate in (1e-4, 3e-2, 1e-5, 1e-2)], bench.trainer()
    outcomes = [outcome for some in runner.run(trainer, [Job(fit, "group", 2) for fit in fits]) for outcome in some]
    assert trainer.cache.keys("weights") == {o.key for o in sorted(outcomes, key=lambda o: -o.score)[:2]}
    assert len(trainer.cache.keys("outcomes")) == 4


def test_a_gap_in_the_forcing_is_never_simulated_or_learned_from(bench):
    gap = bench.dataset.days(bench.validation).start + 30
    bench.dataset.forcing[0, [300, gap], 1] = np.nan
    fit, trainer = bench.fit(), bench.trainer()
    [first] = bench.train(fit, trainer=trainer)
    simulated = trainer.cache.predictions(fit)["0.flow"]
    assert np.flatnonzero(np.isnan(simulated)).tolist() == list(range(30, 30 + 1 + fit.warm_up))

    flow = bench.dataset.flow[0, 300 : 301 + fit.warm_up]
    flow[:] = flow[::-1].copy()  # the same statistics, so the same scaler
    assert_same(first, bench.train(fit)[0], 1e-6)


@pytest.mark.parametrize("optimiser", ["adam", "adadelta"])
def test_a_step_equals_torchs(bench, optimiser):
    torch.manual_seed(0)
    state, schedule = State.new(torch.randn(2, 30), bench.fit(), 0), Schedule(1, 1, 1, 1, 1, optimiser=optimiser)
    resting, reference = state.weights[1].clone(), state.weights[0].clone().requires_grad_()
    theirs = {"adam": torch.optim.Adam, "adadelta": torch.optim.Adadelta}[optimiser]([reference], lr=0.1)
    for size in (3, 0.01, 1, 0.1, 5):
        reference.grad = size * torch.randn(30)
        state.optimiser_step(reference.grad.expand(2, -1).clone(), torch.tensor([0.1, 0]), schedule, 0)
        torch.nn.utils.clip_grad_norm_([reference], 1)
        theirs.step()
    torch.testing.assert_close(state.weights[0], reference.detach())
    assert torch.equal(state.weights[1], resting)
    assert state.steps.tolist() == [5, 0]


@pytest.mark.parametrize("name", ["lstm:regional", "hbv-beta"])
def test_attributes_learn_more_slowly_than_forcing(bench, name):
    """Adam's first step moves every weight by its learning rate."""
    schedule = Schedule(1, 1, 4, 60, simulated_days=None)
    fit = bench.fit(schedule=schedule, model=name)
    first = models.build(name, fit.hidden_size, fit.task.scaler).initial(np.random.default_rng([fit.seed, 0, 0]))
    [(_, weights)] = bench.train(fit)
    moved = np.abs(weights["lstm.weight_ih_l0"] - first["lstm.weight_ih_l0"]) / fit.learning_rate
    assert (moved[:, :3].max(), moved[:, 3:].max()) == pytest.approx((1, 0.3), rel=0.01)
