"""What the searcher hands out, with Tune and the cluster played by the test."""

import pickle
from dataclasses import asdict, dataclass
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import tuning
from orchestrator.graph import Graph
from tests.orchestrator.races import racing
from trainables.fits import Outcome

LONG = 10**6  # steps that make one fit fill a trial


@dataclass
class Nodes:
    gpus: int
    is_private: bool = False
    most_workers: int | None = None
    device = "gpu"

    def slots(self):
        return min(self.gpus, self.most_workers or self.gpus)


class Tune:
    def __init__(self, cases, nodes):
        self.graph = Graph(cases, None)
        self.searcher, self.trials, self._names = tuning.PackSearcher(self.graph, nodes, len), {}, map(str, count())

    def ask(self):
        """The sizes of the new packs."""
        sizes = []
        while isinstance(config := self.searcher.suggest(name := next(self._names)), dict):
            self.trials[name] = [job.fit for job in pickle.loads(config["jobs"])]
            sizes.append(len(self.trials[name]))
        return sizes

    def end_oldest(self, crashes=lambda fit: False):
        name = next(iter(self.trials))
        for fit in self.trials.pop(name):
            if crashes(fit):
                self.searcher.on_trial_result(name, {"error": "it crashed"})
                break
            self.searcher.on_trial_result(name, {"outcomes": [asdict(Outcome(fit.key, 0.5))]})
        self.searcher.on_trial_complete(name)

    def run(self, crashes):
        while self.ask() or (self.trials and not self.searcher.fatal):
            self.end_oldest(crashes)


@given(st.integers(1, 60), st.integers(1, 16))
def test_a_small_study_spreads_evenly_over_every_gpu(fits, gpus):
    sizes = Tune([racing(range(fits))], Nodes(gpus)).ask()
    assert (sum(sizes), len(sizes)) == (fits, min(fits, gpus))
    assert max(sizes) - min(sizes) <= 1


@pytest.mark.parametrize(
    ("nodes", "trials"),
    [
        (Nodes(0), 5),
        (Nodes(20), 30),
        (Nodes(2, is_private=True), 2),
        (Nodes(1, most_workers=3), 3),
        (Nodes(9, False, 3), 3),
    ],
)
def test_a_large_study_asks_for_more_gpus_where_it_may(nodes, trials):
    assert Tune([racing(range(100), steps=LONG)], nodes).ask() == [1] * trials


@given(st.integers(1, 200), st.data())
def test_a_fit_that_crashes_its_worker_fails_alone(fits, data):
    poison = data.draw(st.integers(0, fits - 1))
    tune = Tune([racing(range(fits), [1000])], Nodes(2))
    tune.run(lambda fit: fit.seed == poison)
    assert tune.graph.is_finished
    errors = {node.job.fit.seed: node.outcome.error for node in tune.graph.nodes.values() if node.outcome.error}
    assert errors == {poison: "it crashed"}


def test_a_run_in_which_everything_crashes_ends_soon():
    tune, crashes = Tune([racing(range(1000))], Nodes(2)), []
    tune.run(lambda fit: not crashes.append(fit))
    assert "it crashed" in str(tune.searcher.fatal)
    assert len(crashes) < 20


def test_losing_every_node_at_once_fails_no_fit():
    tune = Tune([racing(range(100), steps=LONG)], Nodes(64))
    tune.ask()
    for _ in range(64):
        tune.end_oldest(lambda fit: True)
    tune.run(lambda fit: False)
    assert [node.outcome.score for node in tune.graph.nodes.values()] == [0.5] * 100
