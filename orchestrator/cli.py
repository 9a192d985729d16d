"""The command line: each command calls the function of its name, and prints the result."""

import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

from catchments.errors import InputError
from orchestrator import commands

app = typer.Typer(
    help="Predict river flow where records are short or absent, by learning from similar catchments.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

StudyFile = Annotated[str, Argument(help="A study file; see `flowkin init`.")]
StoreArgument = Annotated[str, Argument(help="A store's folder or URI.")]
StoreOption = Annotated[str, Option(help="The store that `flowkin prepare` wrote: a folder or URI.")]
RunFolder = Annotated[str, Argument(metavar="DIR", help="A run's folder or URI.")]
CacheOption = Annotated[
    str | None, Option(help="Where fits are kept, to share them between runs. [default: OUT/cache]")
]
DeviceOption = Annotated[commands.Device, Option(envvar="FLOWKIN_DEVICE", help="What trains.")]
Workers = Annotated[int | None, Option(help="Use at most this many cores or GPUs. [default: all]")]
AsCsv = Annotated[bool, Option("--csv", help="Print CSV.")]


def _show(table: Any, as_csv: bool) -> None:
    from catchments.spreadsheets import csv_text

    print(csv_text(table).rstrip("\n") if as_csv else table.to_string(index=False, float_format="%.3f"))


def _conclude(results: Any) -> None:
    print(results)
    if results.missing:
        raise typer.Exit(1)


@app.command()
def demo(out: Annotated[str, Option(help="Where to put it.")] = "flowkin-demo") -> None:
    """Run a small study on generated catchments."""
    _conclude(commands.demo(out))


@app.command()
def prepare(
    source: Annotated[str, Argument(help="The dataset's folder, as downloaded.")],
    store: StoreArgument,
    centroids: Annotated[str | None, Option(help="A table of gauge_id, lat and lon of catchment centroids.")] = None,
    forcing: Annotated[str | None, Option(help="For CAMELS-US: daymet, maurer or nldas. [default: daymet]")] = None,
) -> None:
    """Write a dataset as a Parquet store."""
    print(commands.prepare(source, store, centroids, forcing))


@app.command()
def rank(
    store: StoreArgument,
    gauge: Annotated[str, Argument(help="The target's id.")],
    by: Annotated[str, Option(help="spatial, physical, flow, composite, forest or random.")],
    top: Annotated[int | None, Option(help="Show only this many.")] = None,
    study: Annotated[str | None, Option(help="Take periods and attributes from this study file.")] = None,
    as_csv: AsCsv = False,
) -> None:
    """Rank sources by their likeness to a gauge."""
    _show(commands.rank(store, gauge, by, top, study), as_csv)


@app.command()
def init(preset: Annotated[str, Argument(help="camels-gb-transfer")]) -> None:
    """Print a commented study file."""
    print(commands.init(preset), end="")


@app.command()
def plan(
    study: StudyFile,
    store: StoreOption,
    out: Annotated[str | None, Option(help="A run's folder, to count what is done.")] = None,
    cache: CacheOption = None,
) -> None:
    """Check a study, and count its fits and their cost."""
    print(commands.plan(study, store, out, cache))


@app.command()
def run(
    study: StudyFile,
    store: StoreOption,
    out: Annotated[str, Option(help="The folder or URI for the results.")],
    cache: CacheOption = None,
    device: DeviceOption = "auto",
    workers: Workers = None,
    checkpoint_seconds: Annotated[float, Option(help="How often a long fit saves its state.")] = 120,
) -> None:
    """Run a study. The same command resumes it."""
    _conclude(commands.run(study, store, out, cache, device, workers, checkpoint_seconds))


@app.command()
def status(out: RunFolder) -> None:
    """Say how far a run is."""
    print(commands.status(out))


@app.command()
def score(
    file: Annotated[str, Argument(help="A table with date, observed and simulated columns.")],
    store: Annotated[str | None, Option(help="Take observed flow and areas from here if the table has none.")] = None,
    trends: Annotated[bool, Option("--trends", help="Add Sen's slopes of annual flows, and their R².")] = False,
    as_csv: AsCsv = False,
) -> None:
    """Score simulated against observed flow."""
    from catchments.scoring import apart

    scored = commands.score(file, store, trends)
    for table in [scored] if as_csv else apart(scored):
        _show(table, as_csv)


def main() -> None:
    try:
        app(prog_name="flowkin")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
