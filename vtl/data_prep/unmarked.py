"""The time that a sheet of time ranges leaves unmarked, as clips of the background."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from vtl.data_prep.checks import stated_seconds
from vtl.data_prep.items import Item, Span, id_of_clip
from vtl.formats.records import storable_id

_MARGIN = 0.5  # people mark a start and an end only roughly
_SHORTEST, _LONGEST = 1.0, 12.0
_MOST_FOR_EACH_MARKED, _AT_LEAST = 2, 10


def gaps(marked: Sequence[Span], seconds: float) -> Iterator[Span]:
    """The stretches between and around some spans, in pieces of a clip's length."""
    free_from = 0.0
    for start, end in [*sorted(marked), (seconds + _MARGIN, math.inf)]:
        length = min(start - _MARGIN, seconds) - free_from
        if length >= _SHORTEST:
            pieces = math.ceil(length / _LONGEST)
            yield from pairwise(
                round(free_from + length * x / pieces, 2) for x in range(pieces + 1)
            )
        free_from = max(free_from, end + _MARGIN)


def unmarked_clips(items: Sequence[Item], workers: int | None = None) -> list[Item]:
    """Clips with no label, for each file that the items mark only parts of."""
    by_file = defaultdict(list)
    for item in items:
        if item.path:
            by_file[item.path].append(item)
    timed = [own for own in by_file.values() if all(item.span for item in own)]
    lengths, clips = stated_seconds([own[0] for own in timed], workers), []
    for own in timed:
        spans = [item.span for item in own if item.span]
        # Where the header states no length, only the time before the last mark is sure to exist.
        found = list(gaps(spans, lengths.get(own[0]) or max(start for start, _ in spans)))
        step = math.ceil(len(found) / max(_MOST_FOR_EACH_MARKED * len(own), _AT_LEAST))
        name = own[0].id.rpartition("#t=")[0]
        clips += [
            own[0]._replace(id=storable_id(id_of_clip(name, span)), labels=(), span=span)
            for span in found[step // 2 :: step or 1]
        ]
    return clips
