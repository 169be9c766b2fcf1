"""Making a split where the data has none, and thinning one out."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import xxhash

from vtl.data_prep.checks import identical_files
from vtl.data_prep.items import Item, Settings

_NO_LABEL = (-1,)


def _count_labels(items: Sequence[Item]) -> Counter[int]:
    return Counter(label for item in items for label in item.labels or _NO_LABEL)


def _lot(name: str, seed: int) -> int:
    return xxhash.xxh3_64_intdigest(name.encode(), seed=seed + 1)


def with_groups(items: Sequence[Item], pattern: str) -> list[Item]:
    """Give each item without a group the part of its file name that `pattern` matches."""
    search = re.compile(pattern).search

    def grouped(item: Item) -> Item:
        match = None if item.group else search(os.path.basename(item.id))
        return item._replace(group=match[match.lastindex or 0]) if match else item

    return [grouped(item) for item in items]


def _inseparable(items: Sequence[Item]) -> list[list[Item]]:
    """Sets of items that share a group or their content, directly or through another."""
    leader = {item.id: item.id for item in items}

    def find(id: str) -> str:
        while leader[id] != id:
            leader[id] = leader[leader[id]]
            id = leader[id]
        return id

    groups = defaultdict(list)
    for item in items:
        if item.group:
            groups[item.group].append(item)
    for first, *others in [*groups.values(), *identical_files(items)]:
        for other in others:
            low, high = sorted((find(first.id), find(other.id)))
            leader[high] = low
    units = defaultdict(list)
    for item in items:
        units[find(item.id)].append(item)
    return list(units.values())


def make_split(items: Sequence[Item], settings: Settings) -> list[Item]:
    """Seeded and stratified. No class loses its last training item."""
    units = _inseparable([item for item in items if item.path])
    units.sort(key=lambda unit: _lot(min(item.id for item in unit), settings.seed))
    total = _count_labels([item for unit in units for item in unit])
    taken: Counter[int] = Counter()
    tested: set[str] = set()
    for only_for_untested_classes in (False, True):
        for unit in units:
            counts = _count_labels(unit)
            if unit[0].id in tested or any(taken[c] + n == total[c] for c, n in counts.items()):
                continue
            if only_for_untested_classes:
                helps = any(not taken[label] for label in counts)
            else:
                gaps = {c: settings.test_fraction * total[c] - taken[c] for c in counts}
                helps = sum(abs(gaps[c] - n) - abs(gaps[c]) for c, n in counts.items()) <= 0
            if helps:
                taken += counts
                tested.update(item.id for item in unit)
    return [item._replace(split="test" if item.id in tested else "train") for item in items]


def limit_per_class(items: Sequence[Item], limit: int, seed: int) -> list[Item]:
    """A seeded draw of at most `limit` training items of each class. The test split stays whole.

    An item counts towards every one of its labels, and the rarest classes draw first.
    """
    training = [item for item in items if item.split == "train" and item.path]
    total, taken, kept = _count_labels(training), Counter[int](), set()

    def turn(item: Item) -> tuple[int, int]:
        return min(total[label] for label in item.labels or _NO_LABEL), _lot(item.id, seed)

    for item in sorted(training, key=turn):
        if all(taken[label] < limit for label in item.labels or _NO_LABEL):
            taken.update(item.labels or _NO_LABEL)
            kept.add(item.id)
    return [item for item in items if item.split != "train" or item.id in kept]
