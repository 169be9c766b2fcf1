"""Caffe's layers, with a file for each family. Importing a family registers its layers."""

from vtl.engines.torch.layers import activation, convolution, loss, shape  # noqa: F401
