"""Groups of targets that share one all-source model, which is trained without any of them."""

from collections.abc import Iterable

_FEWEST_GROUPS = 4
_MOST_HELD_OUT = 0.05  # of the sources, so that the shared model is still nearly one of all sources


def hold_outs(targets: Iterable[str], sources: int, groups: int | None = None) -> list[tuple[str, ...]]:
    """Dealt in order of id, which parts the gauges of one river basin: a target keeps its neighbours as sources."""
    ordered = sorted(targets)
    if groups is None:
        groups = max(_FEWEST_GROUPS, -(-len(ordered) // max(1, int(_MOST_HELD_OUT * sources))))
    return [tuple(ordered[first::groups]) for first in range(min(groups, len(ordered)))]
