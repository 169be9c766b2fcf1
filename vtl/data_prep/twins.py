"""Knowing when two videos are the same footage."""

import os
from collections.abc import Sequence

import xxhash

from vtl.formats.manifest import Video

_PIECES, _PIECE_BYTES = 16, 1 << 18


def content_of(path: str) -> str:
    """A fingerprint of a file's bytes: all of a small one, and pieces spread over a large one."""
    size = os.path.getsize(path)
    digest = xxhash.xxh3_128(str(size).encode())
    with open(path, "rb") as file:
        for offset in range(0, size, max(_PIECE_BYTES, size // _PIECES)):
            file.seek(offset)
            digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()


def seen_among(videos: Sequence[Video], known: Sequence[Video]) -> list[Video]:
    """Those of `videos` that are the same footage as one of `known`, or part of the same file.

    Names count only where a video's content was not recorded, as in manifests of format 1.
    """
    contents = {video.content for video in known}
    ids = {video.id for video in known}
    ids_without_content = {video.id for video in known if not video.content}

    def is_seen(video: Video) -> bool:
        if not video.content:
            return video.id in ids
        return video.content in contents or video.id in ids_without_content

    return list(filter(is_seen, videos))
