"""Caffe's schema, under the name that pycaffe gives it."""

from vtl.caffe.proto import caffe_pb2

__all__ = ["caffe_pb2"]
