"""Experiment names: `DATASET_NET[_INIT_POLICY][_plus_IMAGES][_SIZE]`."""

import re
from dataclasses import dataclass
from pathlib import Path

from vtl import workspace
from vtl.errors import VtlError
from vtl.zoo.architectures import BACKBONES, NETS, crop_size

_WORD = workspace.DATASET_NAME
_NAME = re.compile(
    rf"(?P<dataset>{_WORD})_(?P<net>{_WORD})(?:_(?!plus_)(?P<init>{_WORD})_(?P<policy>all|fc))?"
    rf"(?:_plus_(?P<plus>{_WORD}))?(?:_(?P<size>[1-9]\d{{0,3}}))?"
)


@dataclass(frozen=True)
class Experiment:
    """A net, the data that it trains on, and where it starts."""

    dataset: str
    net: str
    init: str | None = None
    """`random`, `pretrained` or an image dataset. An image model's name leaves it out."""
    policy: str = "all"
    plus: str | None = None
    size: int = 256

    @property
    def name(self) -> str:
        """The name that `parse` reads back."""
        parts = [self.dataset, self.net]
        parts += [self.init, self.policy] if self.init else []
        parts += ["plus", self.plus] if self.plus else []
        parts += [str(self.size)] if self.size != 256 else []
        return "_".join(parts)

    @property
    def from_scratch(self) -> bool:
        """Whether it starts from random weights."""
        return self.init in (None, "random")

    @property
    def source(self) -> "Experiment | None":
        """The image model whose weights this one starts from."""
        if self.init is None or self.init in ("random", "pretrained"):
            return None
        return Experiment(self.init, self.net, size=self.size)

    @property
    def starting_weights(self) -> Path | None:
        """The file that this experiment starts from, or None for random weights."""
        if self.source:
            return workspace.model(self.source.name).weights
        return None if self.from_scratch else workspace.backbone_weights(self.net)

    @property
    def description(self) -> str:
        """The experiment in one sentence."""
        start = "random weights" if self.from_scratch else "published weights"
        data = f"{self.dataset} mixed with {self.plus}" if self.plus else self.dataset
        layers = "only the fully connected" if self.policy == "fc" else "all"
        source = self.source.name if self.source else start
        return f"{self.net} on {data}, from {source}; {layers} layers learn."

    @property
    def classifier(self) -> str:
        """Named after its labels, so that Caffe copies every layer but this one."""
        return f"fc8_{self.dataset}" + (f"_plus_{self.plus}" if self.plus else "")

    @property
    def fc7(self) -> int:
        """The width of fc7, which the paper sets by the image corpus."""
        if self.net == "caffenet":
            return 4096
        corpus = self.source.dataset if self.source else self.plus or self.dataset
        return 1024 if corpus in ("yahoo", "yahoo20k") else 2048

    @property
    def train_data(self) -> workspace.DatasetFolder:
        """The dataset that it trains on, mixed if it mixes."""
        return workspace.dataset(self.dataset, self.size, self.plus)

    @property
    def test_data(self) -> workspace.DatasetFolder:
        """The dataset that it is scored on."""
        return workspace.dataset(self.dataset, self.size)


def parse(name: str) -> Experiment:
    """Read an experiment's name, or say what is wrong with it."""
    match = _NAME.fullmatch(name)
    if not match:
        raise VtlError(
            f"'{name}' is not an experiment; names are DATASET_NET[_INIT_POLICY][_plus_IMAGES]"
            "[_SIZE], such as ccv_5conv_ilsvrc_fc"
        )
    parts = {key: value for key, value in match.groupdict().items() if value}
    size = int(parts.pop("size", 256))
    experiment = Experiment(size=size, **parts)
    if experiment.net not in NETS:
        raise VtlError(f"'{name}': there is no net '{experiment.net}'; choose {', '.join(NETS)}")
    for dataset in filter(None, (experiment.dataset, experiment.plus)):
        workspace.check_dataset_name(dataset)
    if (experiment.init, experiment.policy) == ("random", "fc"):
        raise VtlError(f"'{name}' would freeze random convolutions; use random_all")
    if experiment.init == "pretrained" and experiment.net not in (*BACKBONES, "caffenet"):
        raise VtlError(f"'{name}': only caffenet, {', '.join(BACKBONES)} have published weights")
    crop_size(experiment.net, size)
    return experiment


def try_parse(name: str) -> Experiment | None:
    """Read a name that may not be an experiment's."""
    try:
        return parse(name)
    except VtlError:
        return None
