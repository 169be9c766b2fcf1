"""The nets of Section V, and the published backbones that can stand in for them."""

from typing import NamedTuple

from vtl.errors import VtlError


class Conv(NamedTuple):
    """One convolution, with the pooling and normalisation that follow it."""

    kernels: int
    size: int
    stride: int = 1
    pad: int = 0
    groups: int = 1
    pool: int = 0
    """The window of a max pooling of stride 2 that follows, if any."""
    lrn: bool = False


FC6 = 4096
CROPS = {256: 227, 128: 116, 64: 56, 32: 28}

_LARGE_2 = (Conv(64, 11, stride=4, pool=2), Conv(128, 5, pool=2))
_LARGE_3 = (Conv(64, 7, stride=3, pool=2), Conv(128, 5, pool=2), Conv(320, 3))
_ALEXNET = (
    Conv(96, 11, stride=4, pool=3),
    Conv(256, 5, pad=2, groups=2, pool=3),
    Conv(384, 3, pad=1),
    Conv(384, 3, pad=1, groups=2),
    Conv(256, 3, pad=1, groups=2, pool=3),
)

PAPER_NETS: dict[tuple[str, int], tuple[Conv, ...]] = {
    ("2conv", 256): _LARGE_2,
    ("2conv", 128): _LARGE_2,
    ("2conv", 64): (Conv(32, 5, pool=2), Conv(64, 5, pool=2)),
    ("2conv", 32): (Conv(64, 5, pool=2), Conv(128, 5, pool=2)),
    ("3conv", 256): _LARGE_3,
    ("3conv", 128): _LARGE_3,
    ("3conv", 64): (Conv(32, 5, pool=2), Conv(64, 5, pool=2), Conv(120, 3)),
    ("3conv", 32): (Conv(32, 5, pool=2), Conv(64, 5), Conv(120, 3)),
    ("4conv", 256): (
        Conv(64, 11, stride=4, pool=2),
        Conv(128, 5, pad=2, pool=2),
        Conv(192, 3, pad=1, pool=2),
        Conv(192, 3, pad=1, pool=2),
    ),
    ("5conv", 256): _ALEXNET,
}
PLAIN_NETS = {
    **PAPER_NETS,
    ("caffenet", 256): (*(conv._replace(lrn=True) for conv in _ALEXNET[:2]), *_ALEXNET[2:]),
}

# Where each backbone's weights are published, on the Hugging Face hub.
BACKBONES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "convnext": "timm/convnext_tiny.fb_in22k",
    "dinov2": "facebook/dinov2-small",
    "siglip": "google/siglip-base-patch16-224",
}
# The side of the patches into which each transformer cuts a picture.
PATCHES = {"dinov2": 14, "siglip": 16}
_MOST_PATCHES_ACROSS = 64  # attention's time and memory grow with the fourth power of this
NETS = (*dict.fromkeys(net for net, _ in PLAIN_NETS), *BACKBONES)


def check_tokens(net: str, side: int) -> None:
    """Refuse pictures that give a transformer no patch, or too many."""
    least, most = PATCHES[net], PATCHES[net] * _MOST_PATCHES_ACROSS
    if not least <= side <= most:
        raise VtlError(f"{net} takes pictures of {least} to {most} pixels a side, not {side}")


def crop_size(net: str, size: int) -> int:
    """The side that a net crops from pictures of this size, if it takes that size."""
    if net in BACKBONES:
        if size < 64:
            raise VtlError(f"{net} needs pictures of size 64 or more, not {size}")
        if net in PATCHES:
            check_tokens(net, size)
        patch = PATCHES.get(net, 1)
        return size * 7 // 8 // patch * patch
    if (net, size) not in PLAIN_NETS:
        sizes = ", ".join(str(s) for n, s in PLAIN_NETS if n == net)
        raise VtlError(f"{net} is not defined at size {size}. Its sizes are {sizes}")
    return CROPS[size]
