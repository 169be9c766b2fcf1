"""Making a split where the data has none, and thinning one out."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import xxhash

from vtl.data_prep.items import TEST_FRACTION, Item, Settings
from vtl.errors import VtlError

_NO_LABEL = (-1,)
_USUAL_GROUP = re.compile(r"(?<![A-Za-z0-9])(?<!(?i:moto).)(?<!(?i:lg).)g\d+(?![A-Za-z0-9])")


def _count_labels(items: Sequence[Item]) -> Counter[int]:
    return Counter(label for item in items for label in item.labels or _NO_LABEL)


def _lot(name: str, seed: int) -> int:
    return xxhash.xxh3_64_intdigest(name.encode(), seed=seed + 1)


def with_groups(items: Sequence[Item], pattern: str | None, source: Path) -> list[Item]:
    """Give items the part of their file's name that `pattern` matches as their group.

    With no pattern, only items without a group get one, and only from names that follow a scheme.
    """
    names = [os.path.basename(item.id) for item in items]
    matches = list(map((re.compile(pattern) if pattern else _USUAL_GROUP).search, names))
    groups = [(match[match.lastindex or 0] or "") if match else "" for match in matches]
    if pattern and not any(groups):
        raise VtlError(
            f"{source}: --group-pattern {pattern} matches no file's name, such as {names[0]}."
        )
    # In a few names, `g7` is more likely a camera's model than a group.
    if not pattern and (groups.count("") > 0.2 * len(groups) or len(set(groups) - {""}) < 3):
        groups = [
            x if x and re.search(rf"{x}_c\d", name) else ""
            for x, name in zip(groups, names, strict=True)
        ]
    return [
        item._replace(group=group) if group and (pattern or not item.group) else item
        for item, group in zip(items, groups, strict=True)
    ]


def _inseparable(items: Sequence[Item], twins: Iterable[Sequence[Item]]) -> list[list[Item]]:
    """Sets of items that share a group or their footage, directly or through another."""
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
    for first, *others in [*groups.values(), *twins]:
        for other in others:
            low, high = sorted((find(first.id), find(other.id)))
            leader[high] = low
    units = defaultdict(list)
    for item in items:
        units[find(item.id)].append(item)
    return list(units.values())


def make_split(
    items: Sequence[Item], settings: Settings, twins: Iterable[Sequence[Item]] = ()
) -> list[Item]:
    """Seeded and stratified. Groups and `twins` stay whole, and each class is trained on."""
    fraction = settings.test_fraction or TEST_FRACTION
    units = _inseparable([item for item in items if item.path], twins)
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
                gaps = {c: fraction * total[c] - taken[c] for c in counts}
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
    return [item for item in items if item.split != "train" or item.id in kept or item.problem]
