"""A net's steps as a graph, in which a group of steps can be found and replaced by one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from vtl.engines.torch.layers.registry import Forward
from vtl.engines.torch.step import Step


class WiredStep(NamedTuple):
    """A step with its values. Each value has a number of its own, even if written in place."""

    step: Step
    kind: str
    bottoms: list[int]
    passes_gradient: list[bool]
    tops: list[int]
    loss_weights: list[float]


class Fusion(NamedTuple):
    """One function that gives the last top of a group of steps."""

    group: list[WiredStep]
    kind: str
    bottoms: list[int]
    forward: Forward


class Graph:
    """Steps in the order in which they run, and the values that are wanted of them."""

    def __init__(self, steps: Sequence[WiredStep], kept: Collection[int]) -> None:
        self.steps, self.kept = list(steps), set(kept)
        self._readers: dict[int, list[WiredStep]] = defaultdict(list)
        for wired in steps:
            for bottom in wired.bottoms:
                self._readers[bottom].append(wired)

    def only_reader(self, wired: WiredStep) -> WiredStep | None:
        """The step that reads this one's top, if nothing else needs that."""
        readers = self._readers[wired.tops[0]] if len(wired.tops) == 1 else []
        return readers[0] if len(readers) == 1 and self.is_closed([wired, *readers]) else None

    def is_closed(self, group: Sequence[WiredStep]) -> bool:
        """Whether only the last top of a group is seen outside it, and it stops no gradient."""
        for wired in group:
            if len(wired.tops) != 1 or any(wired.loss_weights) or not all(wired.passes_gradient):
                return False
        inner = [x.tops[0] for x in group[:-1]]
        readers = (reader for top in inner for reader in self._readers[top])
        return self.kept.isdisjoint(inner) and all(reader in group for reader in readers)

    def fused(self, find: Callable[["Graph", int], Fusion | None]) -> "Graph":
        """Replace each group that `find` sees, given the place of its first step."""
        replacements: dict[Step, WiredStep | None] = {}
        for place, wired in enumerate(self.steps):
            if wired.step not in replacements and (found := find(self, place)):
                replacements |= dict.fromkeys(x.step for x in found.group)
                last, passes = found.group[-1], [True] * len(found.bottoms)
                step = wired.step.computed_by(found.forward)
                replacements[last.step] = WiredStep(
                    step, found.kind, found.bottoms, passes, last.tops, last.loss_weights
                )
        steps = (replacements.get(wired.step, wired) for wired in self.steps)
        return Graph([wired for wired in steps if wired], self.kept)

    def spent(self) -> list[set[int]]:
        """For each step, the values that nothing needs after it."""
        spent, used_later = list[set[int]](), set(self.kept)
        for wired in reversed(self.steps):
            spent.append({*wired.bottoms, *wired.tops} - used_later)
            used_later |= spent[-1]
        return spent[::-1]
