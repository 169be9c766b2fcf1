"""Time ranges of different classes that overlap, as clips with several labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from vtl.data_prep.items import Item, Span, id_of_clip
from vtl.formats.records import storable_id

_ROUGHNESS = 1.0  # seconds by which neighbouring marks may overlap without meaning to


def _span(item: Item) -> Span:
    assert item.span
    return item.span


def _length(item: Item) -> float:
    return _span(item)[1] - _span(item)[0]


def _overlapping(ranges: Sequence[Item]) -> Iterator[tuple[Item, Item]]:
    """Among one file's ranges, the pairs with different labels that share time on purpose."""
    begun: list[Item] = []
    for later in sorted(ranges, key=_span):
        start, end = _span(later)
        begun = [item for item in begun if _span(item)[1] > start]
        for earlier in begun:
            shared = min(_span(earlier)[1], end) - start
            is_meant = shared > _ROUGHNESS or shared >= min(_length(earlier), _length(later))
            if is_meant and earlier.labels != later.labels:
                yield earlier, later
        begun.append(later)


def _pieces(item: Item, others: Sequence[Item]) -> Iterator[Item]:
    """A range, cut wherever one of the others starts or ends. Slivers are left out."""
    (start, end), involved = _span(item), [item, *others]
    cuts = sorted({time for x in involved for time in _span(x) if start <= time <= end})
    shortest = min(_ROUGHNESS, *map(_length, involved))
    for first, last in pairwise(cuts):
        if last - first >= shortest:
            covering = (x for x in involved if _span(x)[0] <= first and last <= _span(x)[1])
            labels = tuple(sorted({label for x in covering for label in x.labels}))
            id = storable_id(id_of_clip(item.id.rpartition("#t=")[0], (first, last)))
            yield item._replace(id=id, labels=labels, span=(first, last))


def cut_at_overlaps(items: Sequence[Item]) -> list[Item]:
    """The same items, but time that several classes share is a clip with all their labels."""
    by_file, others = defaultdict(list), defaultdict(list)
    for item in items:
        if item.path and item.span and item.labels:
            by_file[item.path, item.split].append(item)
    for ranges in by_file.values():
        for earlier, later in _overlapping(ranges):
            others[earlier].append(later)
            others[later].append(earlier)
    clips: dict[tuple[str, str], Item] = {}
    for item in items:
        for clip in _pieces(item, others[item]) if item in others else [item]:
            clips.setdefault((clip.id, clip.split), clip)
    return list(clips.values())
