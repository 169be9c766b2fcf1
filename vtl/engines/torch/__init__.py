"""Caffe's nets and solvers on PyTorch."""
