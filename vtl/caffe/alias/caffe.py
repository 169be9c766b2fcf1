"""Importing this as `caffe` puts `vtl.caffe` in its place."""

from vtl.caffe import install

install()
