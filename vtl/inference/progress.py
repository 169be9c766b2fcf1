"""The progress of scoring: by videos, or by their time once one of them proves to be long."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack

from vtl.console import Progress
from vtl.data_prep.checks import stated_seconds
from vtl.data_prep.items import Item
from vtl.inference.keyframes import Notice, Scored, Source
from vtl.media.pool import TaskEnd

_LONG = 30  # seconds


def _lengths(sources: Sequence[Source]) -> list[int]:
    """What each file's header states, in whole seconds, or 0."""
    items = [Item(str(i), x if isinstance(x, str) else None, ()) for i, x in enumerate(sources)]
    stated = stated_seconds([item for item in items if item.path], None)
    return [round(stated.get(item, 0)) for item in items]


def with_progress(
    events: Iterable[tuple[int, Scored | Notice]], sources: Sequence[Source]
) -> Iterator[tuple[int, Scored | Notice]]:
    """Pass the events on, and show how far they have come."""
    lengths: list[int] | None = None
    reached, ended = [0] * len(sources), set[int]()
    with ExitStack() as bar:
        progress, by_time = bar.enter_context(Progress("Scoring", len(sources), "videos")), False
        for index, event in events:
            if lengths is None and isinstance(event, Scored) and event.seconds > _LONG:
                lengths = _lengths(sources)
                if by_time := any(lengths):
                    bar.close()
                    reached = [x if i in ended else 0 for i, x in enumerate(lengths)]
                    progress = bar.enter_context(
                        Progress("Scoring", sum(lengths), "s", sum(reached))
                    )
            if by_time and lengths and not isinstance(event, str):
                seconds = int(event.seconds) if isinstance(event, Scored) else lengths[index]
                progress.advance(min(seconds, lengths[index]) - reached[index])
                reached[index] = min(seconds, lengths[index])
            elif isinstance(event, TaskEnd):
                ended.add(index)
                progress.advance()
            yield index, event
