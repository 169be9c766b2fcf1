"""Layers as a user writes them, for real Caffe and for ours."""

import caffe
import numpy as np


class Counting(caffe.Layer):
    """Data whose batch size changes."""

    def setup(self, bottom, top):
        self.calls, self.rng = 0, np.random.RandomState(int(self.param_str))

    def reshape(self, bottom, top):
        top[0].reshape(2 + self.calls % 2, 2, 3, 3)
        top[1].reshape(2 + self.calls % 2, 3)

    def forward(self, bottom, top):
        self.calls += 1
        for blob in (top[0], top[1]):
            blob.data[...] = self.rng.normal(0, 1, blob.data.shape)


class Gain(caffe.Layer):
    """Multiplies by one learned number."""

    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.gain = self.blobs[0]
        self.gain.data[0] = 2

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = self.gain.data * bottom[0].data

    def backward(self, top, propagate_down, bottom):
        self.gain.diff[0] += (top[0].diff * bottom[0].data).sum()
        if propagate_down[0]:
            bottom[0].diff[...] = self.gain.data * top[0].diff


class SquaredError(caffe.Layer):
    def setup(self, bottom, top):
        pass

    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        self.error = bottom[0].data - bottom[1].data
        top[0].data[...] = (self.error**2).mean()

    def backward(self, top, propagate_down, bottom):
        assert list(propagate_down) == [True, False]
        bottom[0].diff[...] = 2 * top[0].diff * self.error / self.error.size


class NotALayer:
    pass
