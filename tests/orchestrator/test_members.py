"""A result as the mean of several members."""

from math import inf

import numpy as np
import pandas as pd
import pytest

import flowkin
from catchments.errors import InputError
from catchments.metrics import nse
from catchments.storage.locations import Location
from catchments.store import Store
from flowkin.report import page
from flowkin.report.folder import Run
from flowkin.report.transfer.scoreboard import Scoreboard
from flowkin.report.writing import refresh
from orchestrator.planning.graph import Graph
from orchestrator.planning.members import member_and_seed
from orchestrator.studies.designs import lay_out
from orchestrator.studies.study_file import load
from tests.orchestrator.studies import assert_same_results, study, table
from trainables.cache import Cache
from trainables.fits import Outcome

pytestmark = pytest.mark.usefixtures("without_ray", "without_report")
TWO_POINTS = {"learning_rate": [1e-5, 3e-2]}


def unfolded(store, settings, fails=lambda fit: False):
    """The graph with stand-in scores, and the fits that were ready together at each turn."""
    graph, turns = Graph(lay_out(settings, Store.open(store)).cases, None), []
    while graph.has_ready:
        turns.append([job.fit for job in graph.take(inf)])
        for fit in turns[-1]:
            graph.finish(Outcome(fit.key, error="diverged") if fails(fit) else Outcome(fit.key, fit.learning_rate))
    return graph, turns


def stored_test_flow(out, key):
    prediction = table(out, "fits").set_index("key")["prediction"][key]
    return Cache(Location.of(out) / "cache").read("predictions", prediction)["1.flow"][0]


def simulated(out, experiment="SS1"):
    return table(out, "predictions").query("period == 'test' and experiment == @experiment")["simulated"]


@pytest.mark.parametrize(("preset", "fast"), [("camels-gb-transfer", 3), ("camels-us-ungauged", 5)])
def test_the_recipe_decides_how_many_unless_the_study_does(preset, fast):
    settings = ({}, {"recipe": "paper"}, {"recipe": "paper", "members": 5})
    assert [load({"preset": preset, **own}).members for own in settings] == [fast, 1, 5]
    for members in (0, 101):
        with pytest.raises(InputError, match="members: "):
            load({"preset": preset, "members": members})


def test_members_count_towards_the_limit_of_size(tiny_store):
    with pytest.raises(InputError, match="about 6,000,000 fits"):  # each member has one fit and two fine-tunings
        flowkin.plan(study(members=100, seeds=list(range(20_000))), tiny_store)


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        (study(TWO_POINTS), [2, 2, 6]),
        (study(), [3, 6]),
        (study(TWO_POINTS, experiments="NTL"), [2, 2]),
        (study(periods={"target_validation": None}, experiments="NTL", fine_tuning={"steps": 4}), [3]),
    ],
)
def test_the_search_runs_once_and_members_train_side_by_side(tiny_store, settings, sizes):
    assert [len(fits) for fits in unfolded(tiny_store, settings | {"members": 3})[1]] == sizes


def test_no_two_seeds_share_a_member(tiny_store):
    seeds = [0, 1, 2, 2**31 - 1]
    graph, _ = unfolded(tiny_store, study(members=3, seeds=seeds))
    fits = [fit for members in graph.members.values() for fit, _ in members]
    assert len({fit.seed for fit in fits}) == 12
    assert [member_and_seed(fit) for fit in fits] == [(member, seed) for seed in seeds for member in range(3)]


def test_a_search_without_a_winner_trains_no_other_member(tiny_store):
    graph, turns = unfolded(tiny_store, study(TWO_POINTS, members=3), lambda fit: True)
    assert [len(fits) for fits in turns] == [2]
    assert [outcome.error for _, outcome in graph.winners.values()] == ["diverged"]


def test_a_result_is_the_mean_of_members_that_each_chose_their_own_rate(tiny_store, tmp_path):
    settings = study(TWO_POINTS, members=3, seeds=[7], experiments=["SS1", "NTL"], pre_training={"steps": 40})
    flowkin.run(settings, tiny_store, tmp_path)
    fits, members = table(tmp_path, "fits").set_index("key"), table(tmp_path, "members")
    first = table(tmp_path, "metrics").query("period == 'test'").set_index("experiment")["fit"]
    keys = {experiment: list(members["key"][members["fit"] == fit]) for experiment, fit in first.items()}
    for experiment, own in keys.items():
        flows = [stored_test_flow(tmp_path, key) for key in own]
        assert own[0] == first[experiment] and list(fits.loc[own, "member"]) == [0, 1, 2]
        assert len({flow.tobytes() for flow in flows}) == 3
        np.testing.assert_allclose(simulated(tmp_path, experiment), sum(flows) / 3, rtol=1e-6)

    tuned = fits.query("stage == 'fine-tuning'")
    assert list(tuned.groupby("member")["validation_score"].idxmax()) == keys["SS1"]
    parents = fits.loc[tuned.loc[keys["SS1"], "parent"]]
    assert list(parents["member"]) == [0, 1, 2] and set(parents["learning_rate"]) == {3e-2}
    assert set(fits["seed"]) == {7}
    chosen = {*keys["SS1"], *keys["NTL"], *parents.index}
    assert set(fits.index[fits["chosen"]]) == chosen
    assert {file.stem for file in (tmp_path / "cache" / "weights").iterdir()} == chosen


def test_more_members_reuse_the_fits_of_fewer(tiny_store, tmp_path):
    assert flowkin.run(study(TWO_POINTS), tiny_store, tmp_path / "run").trained == 4
    assert flowkin.run(study(TWO_POINTS, members=3), tiny_store, tmp_path / "run").trained == 2 * 3
    flowkin.run(study(TWO_POINTS, members=3), tiny_store, tmp_path / "fresh")
    assert_same_results(tmp_path / "run", tmp_path / "fresh")


@pytest.mark.parametrize(("stage", "member"), [("pre-training", 0), ("pre-training", 1), ("fine-tuning", 0)])
def test_a_failed_member_is_left_out_and_shown(tiny_store, tmp_path, capsys, monkeypatch, stage, member):
    monkeypatch.setattr(page, "_picture", lambda chart: "")
    flowkin.run(study(members=3), tiny_store, out := tmp_path / "run")
    others = table(out, "members").query("member != @member")["key"].tolist()
    for key in table(out, "fits").query("stage == @stage and member == @member")["key"]:
        Cache(Location.of(out) / "cache").finish(Outcome(key, error="diverged"))
    results = flowkin.run(study(members=3), tiny_store, out)
    assert not results.missing and set(results.metrics["fit"]) == {others[0]}
    np.testing.assert_allclose(simulated(out), sum(stored_test_flow(out, key) for key in others) / 2, rtol=1e-6)
    assert table(out, "members").dropna()[["member", "error"]].to_numpy().tolist() == [[member, "diverged"]]
    with pytest.raises(InputError, match=f"Member {member} of that result failed: diverged"):
        flowkin.export(out, tmp_path / "exported", member=member)
    refresh(Location.of(out))
    warning = "Members failed (1), so some results of SS1 are the mean of fewer models."
    assert warning in capsys.readouterr().err and warning in (out / "report.html").read_text()


def test_export_picks_a_member_of_a_run(tiny_store, tmp_path):
    flowkin.run(study(members=2), tiny_store, out := tmp_path / "run")
    observed = table(out, "predictions").query("period == 'test'")["observed"]
    scores = [nse(observed, stored_test_flow(out, key)) for key in table(out, "members")["key"]]
    exported = [flowkin.export(out, tmp_path / str(member), member=member).own_nse for member in range(2)]
    assert exported == pytest.approx(scores, abs=1e-4) and abs(scores[0] - scores[1]) > 1e-3
    with pytest.raises(InputError, match="numbered 0 to 1, not 2"):
        flowkin.export(out, tmp_path / "absent", member=2)


def test_a_results_time_counts_its_search_and_every_member(tiny_store, tmp_path):
    flowkin.run(study(TWO_POINTS, members=2, seeds=[0, 1]), tiny_store, tmp_path)
    board = Scoreboard(Run.open(Location.of(tmp_path)), "lstm", pd.DataFrame(), pd.DataFrame())
    assert board.seconds["SS1"] == pytest.approx(table(tmp_path, "fits")["seconds"].sum() / 2)
