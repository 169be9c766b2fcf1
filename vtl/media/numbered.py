"""Finding the frames in a folder that holds one video as numbered pictures."""

import os
import re
from collections import defaultdict

FRAMES_PER_SECOND = 25  # such a folder states no rate, and this is what FFmpeg assumes

_FRAME_NAME = re.compile(r"(?!\.)(.*?)(\d{1,20})(\D*\.(?:jpe?g|png|bmp|tiff?|webp|p[gp]m))", re.I)


def frames_in(folder: str) -> list[str]:
    """The paths of the folder's series of numbered pictures, in order; none if it has no series."""
    series = defaultdict(list)
    for name in os.listdir(folder):
        if match := _FRAME_NAME.fullmatch(name):
            series[match[1], match[3].lower()].append((int(match[2]), name))
    # Tools that extract frames often put optical flow beside them.
    kinds = [kind for kind in sorted(series) if not re.search(r"flow|^[xy]_", kind[0].lower())]
    frames = max((series[kind] for kind in kinds), key=len, default=[])
    return [os.path.join(folder, name) for _, name in sorted(frames)] if len(frames) > 1 else []
