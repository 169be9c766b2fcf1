"""SigLIP's text tower, whose embeddings are compared with those of its image tower."""

import math
import string
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vtl.engines.choice import torch_engine
from vtl.errors import VtlError
from vtl.eval.vectors import unit_length
from vtl.formats.deploy import input_layer
from vtl.formats.prototxt import parse_net
from vtl.formats.weights import Floats
from vtl.zoo import published
from vtl.zoo.builder import Builder
from vtl.zoo.transformers import SIGLIP_WIDTH, TEXT_TOKENS, siglip_text

_TOKENIZER = "spiece.model"
_BATCH = 16


class Logit(NamedTuple):
    """SigLIP's logit for a picture and a text is `scale` times their cosine, plus `bias`."""

    scale: float
    bias: float


def logit_scale_and_bias(weights: Path | None = None) -> Logit:
    """Read them from the hub's model, or from the user's `model.safetensors`."""
    with published.reading("siglip", weights or published.download("siglip")) as model:
        return Logit(math.exp(model["logit_scale"].item()), model["logit_bias"].item())


def _canonical(text: str) -> str:
    """In lower case and without punctuation, as the model was trained."""
    text = text.encode(errors="ignore").decode()  # a file's name may not be valid Unicode
    return " ".join(text.lower().translate(str.maketrans("", "", string.punctuation)).split())


def _tokenize(texts: Sequence[str], file: Path) -> NDArray[np.int64]:
    """Each text's tokens, cut or padded to one length. The end mark is also the padding."""
    from sentencepiece import SentencePieceProcessor

    try:
        tokenizer = SentencePieceProcessor(model_proto=file.read_bytes())
        pieces = [tokenizer.encode(_canonical(text))[: TEXT_TOKENS - 1] for text in texts]
    except (OSError, RuntimeError):
        raise VtlError(
            f"{file}: missing, or not a tokenizer. Put SigLIP's {_TOKENIZER} beside its weights"
        ) from None
    return np.array([x + [tokenizer.eos_id()] * (TEXT_TOKENS - len(x)) for x in pieces])


def embed_texts(
    texts: Sequence[str], weights: Path | None = None, precision: str = "fp32"
) -> Floats:
    """A row of unit length for each text. `weights` is the user's own `model.safetensors`."""
    if not texts:
        return np.zeros((0, SIGLIP_WIDTH), np.float32)
    tokenizer = (
        weights.with_name(_TOKENIZER) if weights else published.download("siglip", _TOKENIZER)
    )
    file, tower = weights or published.download("siglip"), Builder(0, frozen=True)
    siglip_text(tower)
    with published.reading("siglip", file) as model:
        tokens = _tokenize(texts, tokenizer)
        used, places = np.unique(tokens.ravel(), return_inverse=True)
        rows = model.rows("text_model.embeddings.token_embedding.weight", used.tolist())
        blobs = published.blobs_from(model, tower)
    net = parse_net(input_layer({"data": (1, TEXT_TOKENS, SIGLIP_WIDTH)}) + tower.text(), file)
    batches = np.array_split(places.reshape(tokens.shape), math.ceil(len(texts) / _BATCH))
    with torch_engine(use_gpu=False).scorer(net, blobs, tower.top, precision) as forward:
        embeddings = np.concatenate([forward(rows[batch]) for batch in batches])
    return unit_length(embeddings)
