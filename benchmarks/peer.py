"""NeuralHydrology, set up for the paper's recipe on gauges of a store."""

import logging
import time
from pathlib import Path

import pandas as pd

FORCING = ["precipitation", "pet", "temperature"]


def config(folder, store, gauges, period, **settings):
    """Writes the gauges in CAMELS-GB's layout under `folder`, and returns the run's configuration."""
    from neuralhydrology.utils.config import Config

    folder = Path(folder)
    for name in ("attributes", "timeseries"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    store.numeric_attributes(store.default_attributes).to_csv(folder / "attributes/all_attributes.csv")
    for gauge, values in zip(gauges, store.series(gauges, [*FORCING, "flow"], store.period)):
        table = pd.DataFrame(values, pd.Index(store.period.dates(), name="date"), [*FORCING, "discharge_spec"])
        table.to_csv(folder / f"timeseries/CAMELS_GB_hydromet_timeseries_{gauge}_19701001-20150930.csv")
    (folder / "gauges.txt").write_text("\n".join(gauges))
    values = {
        "experiment_name": "peer", "run_dir": str(folder / "runs"), "data_dir": str(folder), "dataset": "camels_gb",
        "model": "cudalstm", "head": "regression", "output_activation": "linear", "initial_forget_bias": 3,
        "hidden_size": 64, "output_dropout": 0.4, "seq_length": 365, "predict_last_n": 1,
        "optimizer": "Adam", "loss": "NSE", "learning_rate": 1e-3, "batch_size": 256, "clip_gradient_norm": 1,
        "epochs": 1, "seed": 0, "device": "cpu", "num_workers": 0, "verbose": 0, "log_tensorboard": False,
        "dynamic_inputs": FORCING, "target_variables": ["discharge_spec"],
        "static_attributes": sorted(store.default_attributes),
    }  # fmt: skip
    for name in ("train", "validation", "test"):
        values[f"{name}_basin_file"] = str(folder / "gauges.txt")
        values[f"{name}_start_date"], values[f"{name}_end_date"] = f"{period.start:%d/%m/%Y}", f"{period.end:%d/%m/%Y}"
    return Config(values | settings)


def samples_a_second(configuration, batches):
    """Of its training loop alone, once the loader's workers are running."""
    from neuralhydrology.training.basetrainer import BaseTrainer

    skipped = max(3, batches // 10)
    configuration.update_config({"max_updates_per_epoch": skipped + batches})
    logging.disable(logging.INFO)
    trainer, stamps = BaseTrainer(configuration), []
    trainer.initialize_training()
    trainer.optimizer.register_step_post_hook(lambda *_: stamps.append(time.perf_counter()))
    trainer._train_epoch(1)
    return (len(stamps) - skipped) * configuration.batch_size / (stamps[-1] - stamps[skipped - 1])
