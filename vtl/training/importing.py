"""Making a model's folder from a classifier that was trained elsewhere."""

import math
import time
from collections import Counter
from pathlib import Path

import numpy as np

from vtl import workspace
from vtl.engines.interface import Engine, weights_for
from vtl.engines.vtl_layers import copy_module
from vtl.errors import VtlError
from vtl.files import fingerprint_file, locked, read_text, write_text
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import read_array
from vtl.formats.deploy import SCORES, input_layer, leading_to, text_for_scoring, with_input
from vtl.formats.manifest import PREPROCESSING
from vtl.formats.prototxt import Layer, NetFile, parse_net, read_net
from vtl.formats.run import Run, find_run, write_run, write_training_videos
from vtl.formats.sources import reads_lmdb, source_of
from vtl.formats.transform import Transform
from vtl.formats.weights import Floats, read_mean, write_mean, write_weights
from vtl.inference.model import Model
from vtl.training import publish
from vtl.training.data_checks import stored_shape
from vtl.training.models import check_model_name
from vtl.zoo.deploy import deploy_text
from vtl.zoo.head import find_head, inputs_of, pixel_source


def _output(net: NetFile) -> str:
    """`prob`, or else the one blob that no layer reads."""
    layers = [layer.message for layer in net.in_phase(pb.TEST)]
    if any(SCORES in layer.top for layer in layers):
        return SCORES
    unread: list[str] = []
    for layer in layers:
        unread = [
            *(x for x in unread if x not in layer.bottom),
            *(layer.top if layer.bottom else ()),
        ]
    if len(unread) != 1:
        raise VtlError(
            f"{net.path}: has the outputs {unread}; name the one with the scores '{SCORES}'"
        )
    return unread[0]


def _read_mean(given: str | None, shape: tuple[int, ...]) -> tuple[Floats, tuple[float, ...]]:
    """The mean as a picture of the size before the crop, and its values if it is given by them."""
    if given and Path(given).is_file():
        path = Path(given)
        mean = np.squeeze(read_array(path)) if path.suffix == ".npy" else read_mean(path)
        if mean.ndim > 1:
            mean = mean[None] if mean.ndim == 2 else mean
            if mean.ndim != 3 or len(mean) != shape[0] or np.less(mean.shape, shape).any():
                raise VtlError(f"{path}: a mean of {mean.shape} does not fit an input of {shape}")
            return mean.astype(np.float32), ()
        values = tuple(np.atleast_1d(mean).tolist())
    else:
        try:
            values = tuple(map(float, given.split(","))) if given else ()
        except ValueError:
            raise VtlError(
                f"--mean {given}: neither a file, nor numbers such as 104,117,123"
            ) from None
    if len(values) not in (0, 1, shape[0]) or not np.isfinite(values).all():
        raise VtlError(f"--mean {given}: give one number, or one for each of {shape[0]} channels")
    return Transform(shape, mean_values=values).mean, values


def _from_training_net(name: str, net: NetFile, data: Layer) -> tuple[NetFile, Transform]:
    """The deploy net that is cut from a training net, and what its data layer does to pictures."""
    message, settings = data.message, data.message.transform_param
    images, channels = message.image_data_param, 1 if settings.force_gray else 3
    if settings.mean_file:
        shape = read_mean(Path(settings.mean_file)).shape
    elif reads_lmdb(message):
        shape = stored_shape(data)
    elif images.new_height:
        shape = (channels if images.is_color else 1, images.new_height, images.new_width)
    else:
        raise data.error("does not say how large its pictures are; import the deploy net instead")
    transform, test = Transform.of(settings, shape), net.in_phase(pb.TEST)
    if problem := transform.misfit():
        raise data.error(problem)
    text = deploy_text(name, test, find_head(net.in_phase(pb.TRAIN), test), transform)
    return parse_net(text, net.path), transform


def _class_names(path: Path | None, units: int) -> list[str]:
    """One name a line. ImageNet's list has two cranes, so a repeated name gets a number."""
    if path is None:
        return [str(unit) for unit in range(units)]
    names = [" ".join(line.split()) for line in read_text(path).splitlines() if line.strip()]
    if len(names) != units:
        raise VtlError(f"{path}: names {len(names)} classes, and the net gives {units} scores")
    seen, unique = Counter[str](), []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique


def import_model(
    name: str,
    deploy: Path,
    weights: Path,
    mean: str | None,
    scale: float,
    classes: Path | None,
    engine: Engine,
) -> Model:
    """Check the parts against one another, and publish them as models/NAME/."""
    check_model_name(name)
    net, own = read_net(deploy), None
    if (data := pixel_source(net.in_phase(pb.TEST))) and source_of(data.message):
        if mean or scale != 1:
            raise data.error("states the mean and the scale itself; leave out --mean and --scale")
        net, own = _from_training_net(name, net, data)
    engine.check(net)
    layers, output = net.in_phase(pb.TEST), _output(net)
    entries = sorted(inputs_of(layers, output))
    shape = tuple(net.input_shapes().get(entries[0], ())[1:]) if len(entries) == 1 else ()
    if len(shape) != 3 or shape[0] not in (1, 3):
        raise VtlError(
            f"{deploy}: is no deploy net of a classifier. It needs one Input layer, of count x "
            "channels x height x width, with 1 or 3 channels"
        )
    mean_image, values = _read_mean(mean, shape)
    mean_file = Path(mean) if mean and not values else None
    transform = Transform(mean_image.shape, (shape[1], shape[2]), False, scale, mean_file, values)
    body = [layer for layer in leading_to(layers, [output]) if layer.message.bottom]
    if own:
        transform, mean_image = own, own.mean
    head = [f'name: "{name}"', f"# {transform.describe()}", input_layer({entries[0]: (1, *shape)})]
    text = "\n".join([*head, *map(text_for_scoring, body)]) + "\n"
    scoring = with_input(net, body, {entries[0]: (1, *shape)})
    shapes = engine.shapes(scoring)
    if math.prod(shapes.blobs[output][2:]) != 1 or len(shapes.blobs[output]) < 2:
        raise VtlError(f"{deploy}: '{output}' is not one score for each class; use `vtl python`")
    stored = weights_for(scoring, shapes.parameters, weights, output)
    names = _class_names(classes, shapes.blobs[output][1])
    model = workspace.model(name)
    with locked(model.path):
        folder, earlier = publish.empty_successor(model), find_run(model)
        arrays = {
            layer: [blob.reshape(x) for blob, x in zip(stored[layer], wanted, strict=True)]
            for layer, wanted in shapes.parameters.items()
        }
        write_weights(folder.weights, arrays)
        write_mean(folder.mean, mean_image)
        write_text(folder.classes, "".join(f"{x}\n" for x in names))
        for path in (folder.deploy, folder.derived_deploy):
            write_text(path, text)
        copy_module(scoring.message.layer, folder.path)
        write_training_videos(folder, publish.videos_behind([weights]))
        run = Run(
            name, {"seed": 0, "starting weights": fingerprint_file(weights)}, engine.name, "",
            versions={}, started=max(time.time(), earlier.started + 0.001 if earlier else 0),
            iterations=0, epochs=0, start_path=str(weights), train_data="", test_data=None,
            background=False, pixel_scale=transform.scale, keyframes="shots", jpeg=False,
            done=True, preprocessing=PREPROCESSING,
        )  # fmt: skip
        write_run(folder, run)
        publish.publish(model)
    return Model(model)
