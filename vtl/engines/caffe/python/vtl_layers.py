"""The layers of a transformer that Caffe lacks. Put this file's folder on PYTHONPATH.

They need only NumPy, and run under Python 2.7 or 3. Tokens are count x tokens x channels.
Settings are given in `param_str`, as in "grid=37 class_token=1".

vtl never runs a copy of this file. To run a changed one, give the module another name.
"""

from __future__ import division

import caffe
import numpy as np


def _settings(layer, **defaults):
    """The layer's settings, each of the same type as its default."""
    for pair in layer.param_str.split():
        key, _, value = pair.partition("=")
        if key not in defaults:
            raise ValueError(type(layer).__name__ + " has no setting '" + key + "'")
        defaults[key] = type(defaults[key])(value)
    return defaults


def _arrays(blobs):
    return [blobs[index].data for index in range(len(blobs))]  # pycaffe cannot iterate over them


def _sum_of_rows(x):
    return x.reshape(-1, x.shape[-1]).sum(0)


class LayerNorm(caffe.Layer):
    """Standardises the last axis. Its blobs are a gain and a bias for each channel."""

    def setup(self, bottom, top):
        """Read `eps`."""
        self.eps = _settings(self, eps=1e-6)["eps"]
        for start in (1, 0):
            self.blobs.add_blob(bottom[0].data.shape[-1])
            self.blobs[len(self.blobs) - 1].data[...] = start

    def reshape(self, bottom, top):
        """Keep the shape."""
        top[0].reshape(*bottom[0].data.shape)

    def forward(self, bottom, top):
        """Compute (x - mean) / deviation * gain + bias."""
        centred = bottom[0].data - bottom[0].data.mean(-1, keepdims=True)
        self.deviation = np.sqrt(np.square(centred).mean(-1, keepdims=True) + self.eps)
        self.unit = centred / self.deviation
        top[0].data[...] = self.unit * self.blobs[0].data + self.blobs[1].data

    def backward(self, top, propagate_down, bottom):
        """Find the gradients."""
        self.blobs[0].diff[...] += _sum_of_rows(top[0].diff * self.unit)
        self.blobs[1].diff[...] += _sum_of_rows(top[0].diff)
        if propagate_down[0]:
            diff = top[0].diff * self.blobs[0].data
            along_unit = self.unit * (diff * self.unit).mean(-1, keepdims=True)
            centred = diff - diff.mean(-1, keepdims=True)
            bottom[0].diff[...] = (centred - along_unit) / self.deviation


def _normal_cdf(x):
    """The normal distribution function and its slope (Abramowitz and Stegun, 26.2.17)."""
    density = np.exp(-0.5 * x * x) * 0.3989422804
    t = 1 / (1 + 0.2316419 * np.abs(x))
    series = 0
    for coefficient in (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530):
        series = (series + coefficient) * t
    return 0.5 + np.copysign(0.5 - density * series, x), density


def _tanh_cdf(x):
    """The usual approximation of that function by tanh, and its slope."""
    twice_angle = 1.5957691216 * x * (1 + 0.044715 * x * x)
    cdf = 1 / (1 + np.exp(np.minimum(-twice_angle, 80)))
    return cdf, cdf * (1 - cdf) * 1.5957691216 * (1 + 3 * 0.044715 * x * x)


class GELU(caffe.Layer):
    """Multiplies x by the normal distribution function of x."""

    def setup(self, bottom, top):
        """Read `approximate`, which is none or tanh."""
        kind = _settings(self, approximate="none")["approximate"]
        if kind not in ("none", "tanh"):
            raise ValueError("GELU's approximate must be none or tanh")
        self.cdf = _tanh_cdf if kind == "tanh" else _normal_cdf

    def reshape(self, bottom, top):
        """Keep the shape."""
        top[0].reshape(*bottom[0].data.shape)

    def forward(self, bottom, top):
        """Compute the top, a record at a time, which stays in the cache."""
        self.x = bottom[0].data.copy()  # the top may be the same blob
        for index, x in enumerate(self.x):
            top[0].data[index] = x * self.cdf(x)[0]

    def backward(self, top, propagate_down, bottom):
        """Find the gradient."""
        if propagate_down[0]:
            for index, x in enumerate(self.x):
                cdf, slope = self.cdf(x)
                bottom[0].diff[index] = top[0].diff[index] * (cdf + x * slope)


def _bicubic(new, old):
    """The matrix that resamples `old` values to `new` ones, as PyTorch's bicubic mode does."""
    matrix = np.zeros((new, old), np.float32)
    for row in range(new):
        place = (row + 0.5) * old / new - 0.5
        for column in range(int(np.floor(place)) - 1, int(np.floor(place)) + 3):
            d = abs(place - column)
            weight = (1.25 * d - 2.25) * d * d + 1 if d <= 1 else -0.75 * (d - 1) * (d - 2) ** 2
            matrix[row, min(max(column, 0), old - 1)] += weight
    return matrix


def _resampled(grid, down, across):
    return np.matmul(across, np.tensordot(down, grid, 1))


class PatchTokens(caffe.Layer):
    """Turns a map into tokens, and adds learned positions, which are resampled to its size.

    Its blobs are the positions (grid x grid x channels), and any class token, which comes first.
    """

    def setup(self, bottom, top):
        """Read `grid` and `class_token`."""
        settings = _settings(self, grid=0, class_token=0)
        self.grid, self.first = settings["grid"], int(settings["class_token"] != 0)
        self.blobs.add_blob(self.grid, self.grid, bottom[0].channels)
        if self.first:
            self.blobs.add_blob(bottom[0].channels)

    def reshape(self, bottom, top):
        """Make a token for each place in the map."""
        count, channels, height, width = bottom[0].data.shape
        self.down, self.across = _bicubic(height, self.grid), _bicubic(width, self.grid)
        top[0].reshape(count, self.first + height * width, channels)

    def forward(self, bottom, top):
        """Compute the tokens."""
        positions = _resampled(self.blobs[0].data, self.down, self.across)
        patches = bottom[0].data.transpose(0, 2, 3, 1) + positions
        top[0].data[:, self.first :] = patches.reshape(len(patches), -1, patches.shape[-1])
        if self.first:
            top[0].data[:, 0] = self.blobs[1].data

    def backward(self, top, propagate_down, bottom):
        """Find the gradients."""
        count, channels, height, width = bottom[0].data.shape
        patches = top[0].diff[:, self.first :].reshape(count, height, width, channels)
        self.blobs[0].diff[...] += _resampled(patches.sum(0), self.down.T, self.across.T)
        if self.first:
            self.blobs[1].diff[...] += top[0].diff[:, 0].sum(0)
        if propagate_down[0]:
            bottom[0].diff[...] = patches.transpose(0, 3, 1, 2)


class SelectToken(caffe.Layer):
    """Keeps one token of each record, as count x channels."""

    def setup(self, bottom, top):
        """Read `index`, which may count back from the end."""
        self.index = _settings(self, index=0)["index"]

    def reshape(self, bottom, top):
        """Drop the axis of the tokens."""
        top[0].reshape(*bottom[0].data[:, self.index].shape)

    def forward(self, bottom, top):
        """Copy the token."""
        top[0].data[...] = bottom[0].data[:, self.index]

    def backward(self, top, propagate_down, bottom):
        """Find the gradient."""
        if propagate_down[0]:
            bottom[0].diff[...] = 0
            bottom[0].diff[:, self.index] = top[0].diff


class Attention(caffe.Layer):
    """Scaled dot-product attention, with several heads.

    One bottom holds each token's query, key and value side by side. Or the first of two holds
    the queries, and the second the keys and values.
    """

    def setup(self, bottom, top):
        """Read `heads`."""
        self.heads = _settings(self, heads=1)["heads"]

    def _parts(self, arrays):
        """Views of the queries, the keys and the values."""
        if len(arrays) == 1:
            return np.split(arrays[0], 3, -1)
        keys, values = np.split(arrays[1], 2, -1)
        return arrays[0], keys, values

    def _by_head(self, x):
        return x.reshape(-1, self.heads, x.shape[-1] // self.heads).transpose(1, 0, 2)

    def _shares(self, query, key):
        scores = np.matmul(query * query.shape[-1] ** -0.5, key.transpose(0, 2, 1))
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        return shares / shares.sum(-1, keepdims=True)

    def _attend(self, parts, results):
        for index, result in enumerate(results):
            query, key, value = [self._by_head(x[index]) for x in parts]
            mixed = np.matmul(self._shares(query, key), value)
            result[...] = mixed.transpose(1, 0, 2).reshape(result.shape)

    def _find_diffs(self, parts, given, diffs):
        for index in range(len(given)):
            query, key, value = [self._by_head(x[index]) for x in parts]
            shares, of_mixed = self._shares(query, key), self._by_head(given[index])
            of_shares = np.matmul(of_mixed, value.transpose(0, 2, 1))
            of_scores = shares * (of_shares - (of_shares * shares).sum(-1, keepdims=True))
            of_scores *= query.shape[-1] ** -0.5
            found = (
                np.matmul(of_scores, key),
                np.matmul(of_scores.transpose(0, 2, 1), query),
                np.matmul(shares.transpose(0, 2, 1), of_mixed),
            )
            for part, diff in enumerate(diffs):
                diff[index] = found[part].transpose(1, 0, 2).reshape(diff.shape[1:])

    def reshape(self, bottom, top):
        """Give the top the shape of the queries."""
        top[0].reshape(*self._parts(_arrays(bottom))[0].shape)

    def forward(self, bottom, top):
        """Mix the values, by how well their keys match each query."""
        self._attend(self._parts(_arrays(bottom)), top[0].data)

    def backward(self, top, propagate_down, bottom):
        """Find the gradients."""
        diffs = [np.empty_like(x) for x in _arrays(bottom)]
        self._find_diffs(self._parts(_arrays(bottom)), top[0].diff, self._parts(diffs))
        for index, diff in enumerate(diffs):
            if propagate_down[index]:
                bottom[index].diff[...] = diff


class AttentionPool(Attention):
    """Attention by one learned query, which is its blob. The bottom holds the keys and values."""

    def setup(self, bottom, top):
        """Read `heads`."""
        Attention.setup(self, bottom, top)
        self.blobs.add_blob(bottom[0].data.shape[-1] // 2)

    def _with_query(self, bottom):
        return [np.tile(self.blobs[0].data, (bottom[0].num, 1)), bottom[0].data]

    def reshape(self, bottom, top):
        """Make the top count x channels."""
        top[0].reshape(bottom[0].num, self.blobs[0].count)

    def forward(self, bottom, top):
        """Mix the values, by how well their keys match the query."""
        self._attend(self._parts(self._with_query(bottom)), top[0].data)

    def backward(self, top, propagate_down, bottom):
        """Find the gradients."""
        arrays = self._with_query(bottom)
        diffs = [np.empty_like(x) for x in arrays]
        self._find_diffs(self._parts(arrays), top[0].diff, self._parts(diffs))
        self.blobs[0].diff[...] += diffs[0].sum(0)
        if propagate_down[0]:
            bottom[0].diff[...] = diffs[1]
