"""What SigLIP knows of a class from its name alone."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from vtl import workspace
from vtl.errors import VtlError
from vtl.eval.vectors import unit_length
from vtl.files import fingerprint
from vtl.formats.arrays import read_array, write_array
from vtl.formats.sources import stamp_of
from vtl.formats.weights import Floats
from vtl.inference.text import embed_texts
from vtl.zoo.transformers import SIGLIP_WIDTH

_PROMPTS = ("{}", "a photo of {}", "a video of {}")
_PLACEHOLDERS = {"class", "label", "category", "action", "type", "group", "cls", "other", "others"}


def phrase_of(name: str) -> str:
    """A class's name as words: `03_JumpRope` is "jump rope". A mere code such as `c3` is ""."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+", " ", name).lower()
    phrase = " ".join(re.sub(r"^\s*[a-z]?\d+\s", "", spaced).split())
    words = set(re.findall(r"[^\W\d]+", phrase)) - _PLACEHOLDERS
    return phrase if any(len(word) > 2 or not word.isascii() for word in words) else ""


def embed_phrases(phrases: Sequence[str], weights: Path | None = None) -> Floats:
    """A row of length 1 for each phrase, or of zeros for an empty one. Each is computed once.

    `weights` is the user's own `model.safetensors`.
    """
    origin = weights and [str(weights.resolve()), stamp_of(weights)]
    paths = {x: workspace.features(fingerprint([x, _PROMPTS, origin])) for x in phrases if x}
    rows = {"": np.zeros(SIGLIP_WIDTH, np.float32)}
    for phrase, path in paths.items():
        with suppress(VtlError, OSError):
            rows[phrase] = np.array(read_array(path))
    if new := [phrase for phrase in paths if phrase not in rows]:
        texts = [prompt.format(phrase) for phrase in new for prompt in _PROMPTS]
        sums = embed_texts(texts, weights).reshape(len(new), len(_PROMPTS), -1).sum(1)
        for phrase, row in zip(new, unit_length(sums), strict=True):
            rows[phrase] = row
            with suppress(OSError):  # a read-only workspace only makes the next call slower
                write_array(paths[phrase], rows[phrase])
    return np.array([rows[phrase] for phrase in phrases])
