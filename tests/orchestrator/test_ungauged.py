from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.stats import theilslopes

import flowkin
from catchments.errors import InputError
from catchments.generated import generate
from catchments.periods import Period
from catchments.storage.locations import Location
from catchments.store import Store
from flowkin import commands
from orchestrator.planning.graph import Graph
from orchestrator.studies.designs import lay_out
from orchestrator.studies.study_file import load
from orchestrator.studies.ungauged.gauges import chosen_gauges
from orchestrator.studies.ungauged.study import GaugeFilter
from orchestrator.tune.execution import execute_here
from selection.folds import labelled_folds
from trainables.cache import Cache
from trainables.models import HBV_SERIES
from trainables.models.hbv_model import RANGES

STUDY = {
    "preset": "camels-us-ungauged",
    "experiments": ["PUB", "PUR"],
    "models": ["lstm", "hbv-beta-gamma"],
    "periods": {
        "training": "2001-01-01:2001-02-19",
        "test": "2001-01-01:2001-02-19",
        "temporal_training": "2002-01-01:2002-02-19",
    },
    "members": 1,
    "pub": {"folds": 3},
    "pur": {"clusters": 2},
    "grid": {"hidden_size": 4, "sequence_length": 10},
    "training": {"steps": 2, "batch": 4},
    "forcing": ["precipitation", "temperature", "pet"],
    "attributes": ["area", "p_mean", "elev_mean"],
}
PAPER = {"recipe": "paper", "training": {"epochs": 2, "batch": 4}}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ungauged") / "store"
    generate(folder, 7, Period(date(2000, 8, 1), date(2008, 9, 30)))
    return folder


def design_of(store, **changes):
    periods = STUDY["periods"] | changes.pop("periods", {})
    return lay_out(STUDY | changes | {"periods": periods}, Store.open(store))


def fits_of(design):
    return {case: next(case.procedure()).fits[0] for case in design.cases}


@pytest.mark.parametrize(
    "text",
    [
        "G002\nG003\n",
        '"G002", "G003"',
        "My basins\n\nName;Gauge ID\r\na;G002\r\n;\r\nb;G003\r\n",
        "GAUGE_ID\nG002\nG003",
    ],
)
def test_a_list_of_gauges_as_people_save_it(store, tmp_path, text):
    (tmp_path / "ids.txt").write_text(text)
    assert chosen_gauges(GaugeFilter(file=str(tmp_path / "ids.txt")), Store.open(store), "scored") == (
        ("G002", "G003"),
        [],
    )


def test_a_study_predicts_each_scored_gauge_once_and_resumes(store, tmp_path, without_ray):
    (tmp_path / "ids.csv").write_text("name,gauge_id\na,G002\nb,G003\nc,G006\nd,G999\n")
    study = STUDY | {"experiments": "*", "models": [*STUDY["models"], "ensemble"]}
    study["scored"] = {"file": str(tmp_path / "ids.csv")}
    results, out = commands.run(study, store, tmp_path / "run"), tmp_path / "run"
    assert not results.missing and len(results.metrics) == 3 * 3 * 3
    assert set(results.metrics["target"]) == {"G002", "G003", "G006"} and results.metrics["flv_volume"].notna().all()

    daily = pd.read_parquet(out / "predictions").set_index(["model", "experiment", "target", "date"]).sort_index()
    mean = (daily.loc["lstm", "simulated"] + daily.loc["hbv-beta-gamma", "simulated"]) / 2
    np.testing.assert_allclose(daily.loc["ensemble", "simulated"], mean, rtol=1e-6)
    series = daily[list(HBV_SERIES)]
    assert series.loc["hbv-beta-gamma"].notna().all(axis=None) and series.loc["lstm"].isna().all(axis=None)
    parameters = pd.read_parquet(out / "parameters.parquet")
    assert len(parameters) == 3 * 3 * len(RANGES)
    assert all(RANGES[row.parameter][0] < row.value < RANGES[row.parameter][1] for row in parameters.itertuples())
    folds = pd.read_parquet(out / "folds.parquet").groupby("experiment")
    assert folds["fold"].nunique().to_dict() == {"PUB": 3, "PUR": 2, "temporal": 1} and (folds.size() == 7).all()
    assert commands.run(study | {"scored": ["G002"]}, store, tmp_path / "fewer", out / "cache").trained == 0


@pytest.mark.parametrize("recipe", [{}, PAPER])
def test_nothing_of_a_held_out_gauges_flow_reaches_its_model(store, tmp_path, monkeypatch, recipe):
    def predictions(name):
        design = design_of(store, experiments="PUB", scored=["G001"], **recipe)
        cache = Cache(Location.of(tmp_path / name))
        execute_here(Graph(design.cases, cache), design.dataset, cache, "cpu")
        return [cache.predictions(fit)["0.flow"] for fit in fits_of(design).values()]

    def spoil(gauges):
        def dataset(*arguments):
            own = original(*arguments)
            return replace(own, flow=np.where(np.isin(own.gauges, gauges)[:, None], own.flow * 9 + 1, own.flow))

        monkeypatch.setattr(Store, "dataset", dataset)

    original, plain = Store.dataset, predictions("plain")
    task = next(iter(fits_of(design_of(store, experiments="PUB", scored=["G001"])).values())).task
    spoil(task.predictions[0].gauges)
    assert np.isfinite(plain).all() and np.array_equal(predictions("held out"), plain)
    spoil(task.training.gauges[:1])
    assert not any(map(np.array_equal, predictions("trained on"), plain))


@pytest.mark.parametrize("recipe", [{}, PAPER])
def test_the_folds_of_a_model_share_one_pack(store, recipe):
    fits = fits_of(design_of(store, **recipe))
    assert len(fits) == 10 and len({fit.shape for fit in fits.values()}) == 2
    for case, fit in fits.items():
        assert sorted(case.targets + fit.task.training.gauges) == list(Store.open(store).gauges)
        assert fit.prediction_warm_up == (10 if case.model == "lstm" and not recipe else 153)


@pytest.mark.parametrize(("gap", "days"), [(None, 3287), ("2008-12-01", 30), ("2009-01-20", 10)])
def test_stores_warm_up_for_as_long_as_costs_no_predicted_day(tmp_path, monkeypatch, gap, days):
    def dataset(*arguments):
        own = original(*arguments)
        forcing = own.forcing.copy()
        forcing[1, own.period.dates() == np.datetime64(gap or "NaT")] = np.nan
        return replace(own, forcing=forcing)

    original = Store.dataset
    monkeypatch.setattr(Store, "dataset", dataset)
    generate(tmp_path / "store", 4, Period.parse("1999-01-01:2009-12-31"))
    fits = fits_of(design_of(tmp_path / "store", experiments="PUB", periods={"test": "2009-01-01:2009-03-01"}))
    assert {(case.model, fit.prediction_warm_up) for case, fit in fits.items()} == {
        ("lstm", 10),
        ("hbv-beta-gamma", days),
    }


def test_the_ensemble_is_of_the_named_models_in_the_run_and_on_new_weather(store, tmp_path, without_ray):
    changes = {"experiments": "PUB", "scored": "G001", "models": ["lstm", "hbv", "hbv-beta", "ensemble"]}
    run = commands.run(STUDY | changes | {"ensemble_of": ["lstm", "hbv"]}, store, tmp_path / "run")
    saved = run.predictions().pivot(index="date", columns="model", values="simulated")
    np.testing.assert_allclose(saved["ensemble"], (saved["lstm"] + saved["hbv"]) / 2, rtol=1e-6)
    weather = flowkin.open_store(store).daily("G001").drop(columns="flow")
    new = {name: flowkin.simulate(run.out, weather, model_name=name)["simulated"] for name in saved}
    np.testing.assert_allclose(new["ensemble"], (new["lstm"] + new["hbv"]) / 2, rtol=1e-6)


def test_the_presets_ensemble_gives_way_to_a_studys_own_models():
    preset = {"preset": "camels-us-ungauged"}
    assert load(preset).ensemble_models == ("lstm", "hbv-beta-gamma")
    assert load(preset | {"models": ["lstm", "hbv", "hbv-beta", "ensemble"]}).ensemble_models == (
        "lstm",
        "hbv",
        "hbv-beta",
    )
    with pytest.raises(InputError, match="does not train hbv-beta"):
        load(preset | {"models": ["lstm", "hbv", "ensemble"], "ensemble_of": ["lstm", "hbv-beta"]})


def test_members_train_at_once_and_all_their_series_are_averaged(store, tmp_path, without_ray):
    changes = {"experiments": "PUB", "models": "hbv", "scored": "G001", "members": 2}
    [case] = design_of(store, **changes).cases
    fits = next(case.procedure()).fits
    assert len(fits) == 2 and fits[0].shape == fits[1].shape
    commands.run(STUDY | changes, store, tmp_path)
    one, other = (Cache(Location.of(tmp_path) / "cache").predictions(fit) for fit in fits)
    row, daily = fits[0].task.predictions[0].gauges.index("G001"), pd.read_parquet(tmp_path / "predictions")
    mean = {name.removeprefix("0."): (one[name][row] + other[name][row]) / 2 for name in one}
    assert not np.array_equal(one["0.soil"], other["0.soil"])
    for name in ("flow", *HBV_SERIES):
        np.testing.assert_allclose(daily["simulated" if name == "flow" else name], mean[name])
    for parameter in pd.read_parquet(tmp_path / "parameters.parquet").itertuples():
        assert parameter.value == pytest.approx(mean[f"parameter.{parameter.parameter}"].item())


def test_a_grid_is_searched_on_the_training_gauges(store, tmp_path, without_ray):
    study = STUDY | {"experiments": "PUR", "models": "hbv", "pur": {"clusters": 2, "only": 1}}
    study["periods"] = STUDY["periods"] | {"validation": "2003-01-01:2003-01-30"}
    study["grid"] = STUDY["grid"] | {"learning_rate": [1e-2, 1e-3]}
    commands.run(study, store, tmp_path)
    fits = pd.read_parquet(tmp_path / "fits.parquet").sort_values("validation_score")
    assert list(fits["chosen"]) == [False, True]


def test_trends_and_evapotranspiration_agree_with_the_daily_output(store, tmp_path, without_ray):
    starts = pd.date_range("2002-01-01", periods=20, freq="8D")
    totals = pd.DataFrame({"gauge_id": "G001", "date": starts, "et": np.arange(20.0)})
    totals.to_csv(tmp_path / "et.csv", index=False)
    study = STUDY | {"experiments": "PUB", "models": "hbv", "scored": "G001", "et_file": str(tmp_path / "et.csv")}
    study["periods"] = STUDY["periods"] | {"test": "2000-10-01:2008-09-30"}
    commands.run(study, store, out := tmp_path / "run")

    daily = pd.read_parquet(out / "predictions").dropna().set_index("date")
    years = daily["simulated"].astype(float).resample("YE-SEP")
    high = years.quantile(0.98)[years.count() >= 306] * Store.open(store).attributes.loc["G001", "area"] / 86.4
    trends = pd.read_parquet(out / "trends.parquet").set_index("statistic")
    assert trends.loc["q98", "simulated"] == pytest.approx(theilslopes(high, high.index.year).slope, rel=1e-4)
    assert list(pd.read_parquet(out / "trend_skill.parquet")["statistic"]) == ["mean", "q10", "q50", "q98"]
    et = pd.read_parquet(out / "predictions").set_index("date")["et"]["2002":].to_numpy()[:160].reshape(20, 8).sum(1)
    skill = pd.read_parquet(out / "et.parquet").iloc[0]
    assert skill["rmse"] == pytest.approx(np.sqrt(np.mean((et - totals["et"]) ** 2)), rel=1e-5)
    assert skill["correlation"] == pytest.approx(np.corrcoef(et, totals["et"])[0, 1], rel=1e-5)

    study["periods"] = STUDY["periods"]
    with pytest.raises(InputError, match=r"Give its years as periods\.et"):
        commands.run(study, store, out)
    study["periods"] = STUDY["periods"] | {"et": "2002-01-01:2002-03-31"}
    assert list(commands.run(study, store, out).metrics["period"]) == ["test"]
    assert list(pd.read_parquet(out / "et.parquet")["periods"]) == [11] and not (out / "trends.parquet").exists()


@pytest.mark.parametrize(("recipe", "budget"), [("fast", {"steps": 2}), ("paper", {"epochs": 1})])
def test_a_transfer_study_pre_trains_and_fine_tunes_hbv(store, tmp_path, without_ray, recipe, budget):
    months = {"training": "01", "fine_tuning": "01", "validation": "03", "test": "04"}
    study = {"preset": "camels-gb-transfer", "targets": ["G001"], "experiments": ["NTL", "ASTL"], "recipe": recipe}
    study |= {"members": 1, "models": ["hbv-beta"]}
    study |= {"pre_training": budget, "fine_tuning": budget | {"learning_rates": 1e-3}}
    study["periods"] = {name: f"2001-{month}-01:2001-{month}-30" for name, month in months.items()}
    study["grid"] = {"hidden_size": 4, "dropout": 0.2, "sequence_length": 10, "learning_rate": 1e-2}
    results = commands.run(study, store, tmp_path)
    assert not results.missing and len(results.metrics) == 4 and results.metrics["nse"].notna().all()
    fits = pd.read_parquet(tmp_path / "fits.parquet")
    assert set(fits["stage"]) == {"local", "pre-training", "fine-tuning"} and set(fits["model"]) == {"hbv-beta"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"forcing": ["precipitation", "temperature"]}, "hbv-beta-gamma needs pet"),
        ({"pub": {"folds": 8}}, "8 folds of 7 gauges"),
        ({"pur": {}}, 'no attribute "huc_02"'),
        ({"pur": {"attribute": "area", "clusters": 2}}, "either an attribute"),
        ({"pur": {"clusters": 2, "only": 3}}, "no fold 3"),
        ({"scored": ["G099"]}, "no gauge G099"),
        ({"scored": {"file": "absent.txt"}}, "absent.txt does not exist"),
        ({"scored": ["G001"], "gauges": ["G002", "G003", "G004"]}, "predicts no scored gauge"),
        ({"grid": {"dropout": [0.1, 0.2]}}, "needs a periods.validation"),
        ({"experiments": "temporal", "periods": {"test": "2002-01-01:2002-12-31"}}, "overlaps the test period"),
        ({"periods": {"test": "1990-01-01:1990-12-31"}}, "outside the data"),
        (PAPER | {"attributes": ["area"]}, "p_mean"),
    ],
)
def test_bad_studies_are_refused_before_training(store, changes, message):
    with pytest.raises(InputError, match=message):
        design_of(store, **changes)


def test_maurer_forcing_without_a_temperature_range_trains_no_hbv(shared, tmp_path):
    source = tmp_path / "source"
    (source / "basin_mean_forcing").mkdir(parents=True)
    for name in ("basin_mean_forcing/maurer", "camels_attributes_v2.0", "usgs_streamflow"):
        (source / name).symlink_to(shared / "data/native/camels_us" / name)
    commands.prepare(source, tmp_path / "store")
    with pytest.raises(InputError, match="Tmax equals Tmin"):
        commands.plan({"preset": "camels-us-ungauged"}, tmp_path / "store")


def test_the_presets_regions_are_the_papers(shared):
    basins = pd.read_csv(shared / "data/us/basins.csv", dtype=str, index_col="gauge_id").sort_index()
    study = load({"preset": "camels-us-ungauged"})
    assert list(labelled_folds(basins["huc_02"], study.pur.regions)) == list(basins["pur_region"])
    assert len(study.attributes) == 35
