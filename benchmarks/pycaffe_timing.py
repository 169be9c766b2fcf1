"""Prints the seconds of one call, on any pycaffe. Usage: pycaffe_timing.py NET|SOLVER SECONDS"""

import os
import statistics
import sys
import time

import caffe
import numpy as np

# With one thread, processor time is the same figure, and other work on the machine leaves it alone.
clock = time.process_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter
solver = caffe.get_solver(sys.argv[1]) if "solver" in sys.argv[1] else None
net = solver.net if solver else caffe.Net(sys.argv[1], caffe.TEST)
for name, layer in net.layer_dict.items():
    if layer.type == "BatchNorm":  # statistics of a trained net's size, so that nothing overflows
        net.params[name][1].data[...] = net.params[name][2].data[...] = 1
batch = np.random.RandomState(0).normal(0, 1, net.blobs["data"].data.shape).astype("f")
times: list[float] = []
while len(times) < 4 or sum(times[1:]) < float(sys.argv[2]):
    began = clock()
    net.blobs["data"].data[...] = batch
    result = solver.step(1) if solver else net.forward()["prob"].argmax(1)
    times.append(clock() - began)
print(statistics.median(times[1:]))
