"""Writing a folder's report."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress

from catchments.errors import InputError
from catchments.formats import MODEL, RUN
from catchments.locations import Location
from orchestrator import run_folder
from orchestrator.progress import say

FILE = "report.html"


def _is_model(folder: Location) -> bool:
    if (folder / RUN.file).exists():
        return False
    if not (folder / MODEL.file).exists():
        raise InputError(
            f"{folder} has neither {RUN.file} nor {MODEL.file}. "
            "Give the --out folder of `flowkin run` or `flowkin fit`."
        )
    return True


def _fingerprint(folder: Location) -> str:
    """Changes with the results, and not with the time of the last run."""
    digest = hashlib.sha256()
    if not _is_model(folder):
        status = run_folder.status(folder)
        digest.update(
            json.dumps([status.state, *(status.record[key] for key in ("study", "data", "versions"))]).encode()
        )
    for name in ("metrics.parquet", "et.parquet", MODEL.file, "record.csv"):
        with suppress(FileNotFoundError):
            digest.update((folder / name).read())
    return digest.hexdigest()[:24]


def write(
    folder: Location, figures: Location | None = None, against: Location | None = None, targets: Sequence[str] = ()
) -> Location:
    """Also writes a run's evidence as Parquet. Returns the page's place."""
    from orchestrator.report import gauge, transfer, ungauged
    from orchestrator.report.against import comparison, with_comparison
    from orchestrator.report.folder import Run
    from orchestrator.report.page import render
    from orchestrator.report.style import styled

    fingerprint = _fingerprint(folder)
    with styled():
        if _is_model(folder):
            if against or targets:
                raise InputError(f"{folder} holds one gauge's model. --against and --target are for a study's run.")
            page = gauge.page(folder)
        else:
            run, other = Run.open(folder), against and Run.open(against)
            kind = transfer if run.is_transfer else ungauged
            run.require(targets)
            tables = kind.evidence(run) | ({"against": comparison(run, other)} if other else {})
            for name, table in tables.items():
                (folder / f"{name}.parquet").write_frame(table)
            if not other:
                (folder / "against.parquet").remove()  # it may be of earlier results
            page = kind.page(run, tables, targets)
            if other:
                page = with_comparison(page, run, other, tables["against"])
        (folder / FILE).write(render(page, fingerprint, figures).encode(errors="replace"))
    return folder / FILE


def refresh(folder: Location) -> None:
    """For the end of a run or a fit, whose results stand whatever happens here. An up-to-date report is kept."""
    from orchestrator.member_table import failed_members

    try:
        for warning in failed_members(folder):
            say(warning)
        head = (folder / FILE).read()[:1000] if (folder / FILE).exists() else b""
        if re.findall(rb'"flowkin-results" content="(\w+)"', head) != [_fingerprint(folder).encode()]:
            write(folder)
        say(f"The report is {folder / FILE}")
    except Exception as error:
        say(f"The results are saved, but `flowkin report {folder}` failed: {error}")
