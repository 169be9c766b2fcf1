"""Every message of Caffe's files."""

from vtl.formats.caffe_pb2 import *  # noqa: F403
