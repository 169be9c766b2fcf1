"""SigLIP as a model of any classes, from their names alone. Nothing is trained or copied."""

from collections.abc import Sequence

import numpy as np

from vtl import workspace
from vtl.engines.interface import Engine, OpenWeights, fastest_precision
from vtl.errors import VtlError
from vtl.formats.deploy import FEATURES, SCORES, input_layer
from vtl.formats.manifest import EVEN, PREPROCESSING
from vtl.formats.prototxt import parse_net
from vtl.formats.run import Run
from vtl.formats.transform import Transform
from vtl.formats.weights import Floats, Weights, view_weights
from vtl.inference.class_names import embed_phrases, phrase_of
from vtl.inference.model import Model
from vtl.inference.text import logit_scale_and_bias
from vtl.zoo import published
from vtl.zoo.backbones import add_backbone
from vtl.zoo.builder import Builder
from vtl.zoo.pixels import MEAN_BGR

NAME = "siglip"
_SHAPE = (3, 224, 224)
_CLASSIFIER = "names"
_EXAMPLE = '--classes "jump rope,dog barking"'


def _phrases(names: Sequence[str]) -> list[str]:
    if not names:
        raise VtlError(
            f"{NAME} needs the names of the classes to choose from, as in {_EXAMPLE}, "
            "or classes=[...] in Python"
        )
    if len(names) == 1:
        raise VtlError(
            f"{NAME} chooses among the classes, so it needs two or more. Beside '{names[0]}', "
            "name what else the videos may show"
        )
    named: dict[str, str] = {}
    for name in names:
        if not (phrase := phrase_of(name)):
            raise VtlError(
                f"'{name}' tells {NAME} nothing. Say in words what is seen, as in {_EXAMPLE}"
            )
        if phrase in named:
            raise VtlError(f"'{named[phrase]}' and '{name}' both read as '{phrase}'; change one")
        named[phrase] = name
    return list(named)


def _deploy_text(classes: int) -> str:
    net = Builder(_SHAPE[1], frozen=True)
    add_backbone(net, NAME)
    net.comment("The features, with a length of 1.")
    flat = net.add("flat", "Flatten")
    net.add("squared_length", "Reduction", reduction_param={"operation": "SUMSQ", "axis": 1})
    inverse = net.add("inverse_length", "Power", power_param={"power": -0.5})
    net.add("direction", "Scale", bottom=[flat, inverse], scale_param={"axis": 0})
    settings = {"num_output": classes, "bias_term": False}
    net.add(_CLASSIFIER, "InnerProduct", inner_product_param=settings)
    net.add(SCORES, "Softmax")
    return input_layer({"data": (1, *_SHAPE)}) + net.text()


class _TowerAndNames(OpenWeights):
    """The workspace's copy of SigLIP if it has one, or else the hub's, and a classifier."""

    def __init__(self, classifier: Floats) -> None:
        self.path = workspace.backbone_weights(NAME)
        if self.path.exists():
            tower = view_weights(self.path)
        else:
            self.path = published.download(NAME)
            tower = published.convert(NAME, self.path)
        self._arrays = tower | {_CLASSIFIER: [classifier]}

    def arrays(self) -> Weights:
        """The blobs of each layer."""
        return self._arrays


class ZeroShot(Model):
    """A model that lives in memory: SigLIP's image tower, and the names as its classifier."""

    def __init__(self, names: Sequence[str]) -> None:
        phrases = _phrases(names)
        self.folder, self.classes = workspace.model(NAME), list(names)
        self.precision, self.fit, self.sees_motion = None, None, False
        self.run = Run(
            NAME, {}, "torch", "", versions={}, started=0, iterations=0, epochs=0, start_path=None,
            train_data="", test_data=None, background=False, pixel_scale=1, keyframes=EVEN,
            jpeg=False, preprocessing=PREPROCESSING, done=True,
        )  # fmt: skip
        self.net = parse_net(_deploy_text(len(names)), self.folder.deploy)
        self.transform = Transform(_SHAPE, mean_values=MEAN_BGR)
        self.mean = self.transform.mean
        classifier = np.float32(logit_scale_and_bias().scale) * embed_phrases(phrases)
        self.weights = _TowerAndNames(classifier)

    @property
    def classifier_input(self) -> str:
        """The name of the blob with SigLIP's embedding of a picture."""
        return FEATURES

    def precision_on(self, engine: Engine) -> str:
        """The fastest, unless one was asked for."""
        return self.precision or fastest_precision(engine)
