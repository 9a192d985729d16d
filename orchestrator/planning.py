"""What a study will cost, found by unfolding its graph with stand-in scores."""

import random
from dataclasses import dataclass
from math import inf

import pandas as pd

from orchestrator.design import Design
from orchestrator.graph import Graph
from orchestrator.progress import duration
from trainables import cost
from trainables.cache import Cache
from trainables.fits import Outcome


@dataclass(frozen=True, eq=False)
class Plan:
    targets: int
    experiments: tuple[str, ...]
    stages: pd.DataFrame  # indexed by stage: fits, done
    work: float  # still to do; see `trainables.cost`
    notes: tuple[str, ...]

    @property
    def fits(self) -> int:
        return int(self.stages["fits"].sum())

    @property
    def done(self) -> int:
        return int(self.stages["done"].sum())

    def __str__(self) -> str:
        lines = [f"Targets: {self.targets}", f"Experiments ({len(self.experiments)}): {', '.join(self.experiments)}"]
        lines += [*self.notes, f"Fits: {self.fits:,}, of which {self.done:,} are done"]
        lines += [f"  {stage}: {fits:,} ({done:,} done)" for stage, fits, done in self.stages.itertuples()]
        if self.work:
            gpu, cpu = (duration(self.work * cost.SECONDS[device]) for device in ("gpu", "cpu"))
            lines.append(f"Estimated cost: {gpu} of a fully used H100, or {cpu} of one CPU core")
        return "\n".join(lines)


def plan(design: Design, cache: Cache | None) -> Plan:
    graph, scores = Graph(design.cases, cache), random.Random(0)
    while graph.has_ready:
        for job in graph.take(inf):
            graph.finish(Outcome(job.fit.key, scores.random()))
    nodes = pd.DataFrame(
        [(node.stage, node.reused, node.work) for node in graph.nodes.values()], columns=["stage", "done", "work"]
    )
    return Plan(
        len({target for case in design.cases for target in case.targets}),
        tuple(dict.fromkeys(case.experiment for case in design.cases)),
        nodes.groupby("stage", sort=False)["done"].agg(fits="size", done="sum"),
        nodes["work"][~nodes["done"]].sum(),
        tuple(design.notes),
    )
