"""Caffe's older ways to write a net, converted to the current one."""

from typing import Any

from google.protobuf.message import Message

from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb

_V1_TYPES = {
    name.upper(): name
    for name in """AbsVal Accuracy ArgMax BNLL Concat ContrastiveLoss Convolution Data Deconvolution
    Dropout DummyData Eltwise EuclideanLoss Exp Flatten HDF5Data HDF5Output HingeLoss Im2col
    ImageData InfogainLoss InnerProduct LRN MemoryData MultinomialLogisticLoss MVN Pooling Power
    ReLU Sigmoid SigmoidCrossEntropyLoss Silence Slice Softmax Split TanH Threshold WindowData
    """.split()  # noqa: SIM905
} | {"SOFTMAXLOSS": "SoftmaxWithLoss"}
_V0_TYPES = {
    "conv": "convolution",
    "images": "image_data",
    "innerproduct": "inner_product",
    "pool": "pooling",
}
_V0_FIELDS = {
    "batchsize": "batch_size",
    "biasterm": "bias_term",
    "cropsize": "crop_size",
    "kernelsize": "kernel_size",
    "meanfile": "mean_file",
    "shuffle_images": "shuffle",
}
# V1 has one list for each of these, where the current syntax has one `param` for each blob.
_PER_BLOB = {
    "param": "name",
    "blob_share_mode": "share_mode",
    "blobs_lr": "lr_mult",
    "weight_decay": "decay_mult",
}
_TRANSFORM_FIELDS = ("scale", "mean_file", "crop_size", "mirror")


def _set(message: Message, name: str, value: Any) -> None:
    if message.DESCRIPTOR.fields_by_name[name].is_repeated:
        getattr(message, name).extend([value] if isinstance(value, int) else value)
    elif isinstance(value, Message):
        getattr(message, name).CopyFrom(value)
    else:
        setattr(message, name, value)


def _from_v0(old: pb.V1LayerParameter) -> pb.V1LayerParameter:
    """V0 keeps all settings side by side. As in Caffe, those of another type are dropped."""
    kind = _V0_TYPES.get(old.layer.type, old.layer.type)
    if kind.upper() not in pb.V1LayerParameter.LayerType.keys():  # noqa: SIM118
        raise VtlError(f"layer '{old.layer.name}': Caffe has no type '{old.layer.type}'")
    layer = pb.V1LayerParameter(bottom=old.bottom, top=old.top, type=kind.upper())
    settings = getattr(layer, f"{kind}_param", None)
    for field, value in old.layer.ListFields():
        name = _V0_FIELDS.get(field.name, field.name.removeprefix("det_"))
        if name in _TRANSFORM_FIELDS:
            _set(layer.transform_param, name, value)
        elif name != "type" and hasattr(layer, name):
            _set(layer, name, value)
        elif settings is not None and hasattr(settings, name):
            _set(settings, name, value)
    return layer


def _from_v1(old: pb.V1LayerParameter) -> pb.LayerParameter:
    layer = pb.LayerParameter()
    for field, value in old.ListFields():
        if field.name == "type":
            layer.type = _V1_TYPES.get(old.LayerType.Name(value).replace("_", ""), "")
        elif field.name in _PER_BLOB:
            layer.param.extend(pb.ParamSpec() for _ in value[len(layer.param) :])
            for spec, entry in zip(layer.param, value, strict=False):
                setattr(spec, _PER_BLOB[field.name], entry)
        else:
            _set(layer, field.name, value)
    for source in (layer.data_param, layer.image_data_param, layer.window_data_param):
        for field, value in source.ListFields():
            if field.name in _TRANSFORM_FIELDS:
                _set(layer.transform_param, field.name, value)
                source.ClearField(field.name)
    return layer


def upgrade_layer(
    old: pb.V1LayerParameter, paddings: dict[str, pb.V1LayerParameter]
) -> pb.LayerParameter | None:
    """Convert a `layers { }` entry. V0's padding layers go into `paddings`, for their readers."""
    if not old.HasField("layer"):
        return _from_v1(old)
    if old.layer.type == "padding":
        paddings.update(dict.fromkeys(old.top, old))
        return None
    for index, bottom in enumerate(old.bottom):
        if bottom in paddings and paddings[bottom].bottom:
            old.layer.pad, old.bottom[index] = (
                paddings[bottom].layer.pad,
                paddings[bottom].bottom[0],
            )
    return _from_v1(_from_v0(old))


def upgrade_inputs(net: pb.NetParameter) -> pb.LayerParameter | None:
    """Take `input`, `input_shape` and `input_dim` out of a net, and return them as a layer."""
    if not net.input:
        return None
    dims = [net.input_dim[i : i + 4] for i in range(0, len(net.input_dim) - 3, 4)]
    shapes = list(net.input_shape) or [pb.BlobShape(dim=x) for x in dims]
    if len(shapes) < len(net.input) and (net.input_shape or net.input_dim):
        raise VtlError("each 'input' needs one 'input_shape' or four 'input_dim'")
    layer = pb.LayerParameter(name="input", type="Input", top=net.input)
    layer.input_param.shape.extend(shapes[: len(net.input)])
    del net.input[:], net.input_shape[:], net.input_dim[:]
    return layer if shapes else None
