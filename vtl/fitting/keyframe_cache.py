"""Keeping each video's keyframes and motion, so that fitting again decodes only new videos."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import xxhash

from vtl import workspace
from vtl.data_prep.extract import Notes, decode_video
from vtl.data_prep.items import Item, Settings
from vtl.data_prep.twins import content_of, version_of
from vtl.errors import VtlError
from vtl.files import fingerprint, fingerprint_file, read_json, replacing, write_json
from vtl.formats.manifest import EVEN_WITH_MOTION, PREPROCESSING
from vtl.formats.records import Keyframe
from vtl.media import motion, sampling


def _row_type(settings: Settings) -> np.dtype[Any]:
    length = motion.LENGTH if settings.keyframes == EVEN_WITH_MOTION else 0
    picture = ("picture", np.uint8, (settings.size, settings.size, 3))
    return np.dtype([("milliseconds", np.int64), picture, ("motion", np.float32, (length,))])


def _stored(key: str, row_type: np.dtype[Any], notes: Notes) -> Iterator[Keyframe] | None:
    """Read one keyframe at a time, as a long video's do not fit in memory."""
    path = workspace.features(key, ".keyframes")

    def rows(count: int) -> Iterator[Keyframe]:
        with path.open("rb") as file:
            for _ in range(count):
                milliseconds, picture, values = np.fromfile(file, row_type, 1)[0]
                yield Keyframe(int(milliseconds), picture, values if values.size else None)

    with suppress(VtlError, OSError, KeyError, TypeError, ValueError):
        about = read_json(path.with_suffix(".json"))
        is_whole = path.stat().st_size == about["count"] * row_type.itemsize
        if is_whole and about["digest"] == fingerprint_file(path):
            notes.update(about["notes"])
            return rows(about["count"])
    return None


def cached_keyframes(item: Item, settings: Settings, notes: Notes) -> Iterator[Keyframe]:
    """As `decode_video`. A video that is short enough to be kept whole serves either split."""
    assert item.path
    row_type, cap = _row_type(settings), None if item.split == "test" else settings.frames_per_video
    facts = [content_of(item.path), version_of(item.path), item.span, str(row_type), PREPROCESSING]
    whole, capped = fingerprint([*facts, None]), fingerprint([*facts, cap])
    if stored := _stored(capped, row_type, notes) or _stored(whole, row_type, notes):
        yield from sampling.at_most(stored, cap, lambda x: x) if cap else stored
        return
    count, digest, path = 0, xxhash.xxh3_128(), workspace.features(capped, ".keyframes")
    with replacing(path) as scratch, scratch.open("wb") as file:
        for keyframe in decode_video(item, settings, notes):
            values = () if keyframe.motion is None else keyframe.motion
            file.write(row := np.array((*keyframe[:2], values), row_type).tobytes())
            digest.update(row)
            count += 1
            yield keyframe
    if cap and count < cap:
        with suppress(FileNotFoundError):  # a copy of this video may have done so just now
            path = path.rename(workspace.features(whole, ".keyframes"))
    write_json(
        path.with_suffix(".json"), {"count": count, "digest": digest.hexdigest(), "notes": notes}
    )
