"""published_outputs.npz holds what the transformers library's SigLIP gives for `TEXTS`."""

from pathlib import Path

import numpy as np
import pytest

from vtl.errors import VtlError
from vtl.inference.text import embed_texts, logit_scale_and_bias
from vtl.zoo import published

PUBLISHED = np.load(Path(__file__).parents[1] / "zoo" / "published_outputs.npz")
TEXTS = [
    "a dog barking",
    "  Jump-Rope,  DOUBLE_unders!",
    "Crème brûlée 犬",
    "",
    "very " * 70 + "long",
]


def test_embeddings_and_logits_are_the_published_models():
    assert np.abs(embed_texts(TEXTS) - PUBLISHED["siglip_text"]).max() < 1e-5
    assert logit_scale_and_bias() == pytest.approx(PUBLISHED["siglip_logit"])
    assert embed_texts([]).shape == (0, 768)


def test_a_local_model_needs_its_tokenizer_beside_it():
    local = Path("model.safetensors")
    local.symlink_to(published.download("dinov2"))
    with pytest.raises(VtlError, match=r"spiece\.model: missing"):
        embed_texts(["a dog"], local)
    Path("spiece.model").symlink_to(published.download("siglip", "spiece.model"))
    with pytest.raises(VtlError, match="so it is not google/siglip"):
        embed_texts(["a dog"], local)
