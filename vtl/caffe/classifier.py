"""A net that takes whole images, and gives each one's class scores."""

from collections.abc import Sequence

import numpy as np

from vtl.caffe import io
from vtl.caffe.net import FileName, Net
from vtl.formats.caffe_pb2 import TEST


class Classifier(Net):
    """Resizes images to `image_dims` and crops them. The other options are `io.Transformer`'s."""

    def __init__(
        self,
        model_file: FileName,
        pretrained_file: FileName,
        image_dims: Sequence[int] | None = None,
        mean: io.Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        super().__init__(model_file, TEST, weights=pretrained_file)
        name = self.inputs[0]
        shape = tuple(self.blobs[name].shape)
        self.transformer = io.Transformer({name: shape})
        self.transformer.set_transpose(name, (2, 0, 1))
        if mean is not None:
            self.transformer.set_mean(name, mean)
        if input_scale is not None:
            self.transformer.set_input_scale(name, input_scale)
        if raw_scale is not None:
            self.transformer.set_raw_scale(name, raw_scale)
        if channel_swap is not None:
            self.transformer.set_channel_swap(name, channel_swap)
        self.crop_dims = np.array(shape[2:])
        self.image_dims = shape[2:] if image_dims is None or not len(image_dims) else image_dims

    def predict(self, inputs: Sequence[io.Array], oversample: bool = True) -> io.Array:
        """Score images of height x width x channels: by the mean of ten crops, or by the centre."""
        images = [io.resize_image(image, self.image_dims) for image in inputs]
        crops = io.oversample(images, self.crop_dims)
        if not oversample:
            crops = crops[4::10]
        name = self.inputs[0]
        batch = np.array([self.transformer.preprocess(name, crop) for crop in crops])
        scores = self.forward_all(None, **{name: batch})[self.outputs[0]]
        return scores.reshape(len(inputs), 10, -1).mean(1) if oversample else scores
