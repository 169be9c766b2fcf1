# docker build -t vtl-caffe -f docker/Dockerfile .                           the GPU image
# docker build -t vtl-caffe -f docker/Dockerfile --build-arg VARIANT=cpu .   the smaller CPU image
ARG VARIANT=gpu
ARG BASE=docker.io/library/debian:12-slim

# Each variant's Caffe is a whole old system, kept as a private prefix in /opt/caffe.
FROM docker.io/bvlc/caffe:gpu AS bvlc

FROM ${BASE} AS caffe-gpu
COPY --from=bvlc /lib /opt/caffe/root/lib
COPY --from=bvlc /usr /opt/caffe/root/usr
COPY --from=bvlc /opt/caffe /opt/caffe/root/opt/caffe
COPY --from=bvlc /etc/alternatives /opt/caffe/root/etc/alternatives
COPY --from=bvlc /etc/python2.7 /opt/caffe/root/etc/python2.7
COPY tools/wrap_caffe.sh /tmp/
RUN /tmp/wrap_caffe.sh /opt/caffe opt/caffe/build/tools usr/bin/python2.7

FROM ${BASE} AS caffe-cpu
ARG DEBIAN_MIRROR=
COPY tools/install_caffe.sh tools/wrap_caffe.sh /tmp/
RUN /tmp/install_caffe.sh /opt/caffe

FROM caffe-${VARIANT} AS caffe

FROM ${BASE}
ARG VARIANT
# What pip installs as PyTorch. By default: its CUDA build, or for the CPU image its CPU build.
ARG TORCH=
# torch.compile needs a C compiler and Python's headers on a GPU.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv tini \
        $([ "$VARIANT" = cpu ] || echo gcc libc6-dev python3-dev) \
    && rm -rf /var/lib/apt/lists/*
COPY tools/constraints.txt /opt/vtl/tools/
ENV PATH=/opt/venv/bin:/opt/caffe/bin:$PATH CAFFE_ROOT=/opt/caffe
# Debian 12's pip rejects the spelling of some names in PyTorch's index, so it is upgraded first.
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --upgrade pip \
    && if [ "$VARIANT" = cpu ]; then default="torch --index-url https://download.pytorch.org/whl/cpu"; fi \
    && /opt/venv/bin/pip install --no-cache-dir -c /opt/vtl/tools/constraints.txt ${TORCH:-${default:-torch}}
COPY --from=caffe /opt/caffe /opt/caffe
# Its Python must not shadow ours, so /opt/venv comes first on the PATH.
COPY . /opt/vtl
RUN pip install --no-cache-dir -c /opt/vtl/tools/constraints.txt /opt/vtl \
    && install -d -m 777 /workspace

ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /workspace
ENTRYPOINT ["tini", "-s", "--", "/opt/vtl/docker/entrypoint.sh"]
CMD ["vtl", "doctor"]
