"""Making a run's folder complete in itself: deploy net, mean and class names."""

from pathlib import Path

import numpy as np

from vtl import workspace
from vtl.files import write_text
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import deploy_text
from vtl.formats.prototxt import read_net
from vtl.formats.run import Run, write_run
from vtl.formats.text import read_prototxt
from vtl.formats.weights import Floats, read_mean, write_mean
from vtl.training.spec import Job
from vtl.training.validation import Checked, input_shape
from vtl.workspace import ModelFolder
from vtl.zoo.generate import is_edited


def derived_deploy(folder: ModelFolder) -> Path:
    """Kept so that undoing an edit to deploy.prototxt needs neither the data nor a new run."""
    return folder.path / ".derived_deploy.prototxt"


def mean_of(transform: pb.TransformationParameter, shape: tuple[int, ...]) -> Floats:
    if transform.mean_file:
        return read_mean(Path(transform.mean_file))
    return np.broadcast_to(np.array(transform.mean_value or [0], np.float32)[:, None, None], shape)


def package(job: Job, checked: Checked) -> None:
    folder, manifest = job.folder, job.manifest
    layer = job.test_layer or job.data_layer
    write_mean(folder.mean, mean_of(layer.message.transform_param, checked.record_shape))
    classes = manifest.classes if manifest else map(str, range(checked.units))
    write_text(folder.classes, "".join(f"{name}\n" for name in classes))
    video_units = len(manifest.scored_units) if manifest and manifest.image_classes else None
    deploy = deploy_text(job.net, input_shape(layer, checked.record_shape), video_units)
    for path in (derived_deploy(folder), folder.deploy):
        write_text(path, deploy)
    write_text(folder.train_val, job.net.text)
    write_text(folder.solver, job.solver.text)


def follow_edited_deploy(folder: ModelFolder, run: Run) -> None:
    """An edited deploy.prototxt under prototxt/ is the one that scores, until it is restored."""
    editable = workspace.prototxt(run.name).deploy
    if folder not in workspace.model(run.name).with_seeds() or not editable.exists():
        return
    edited = is_edited(editable)
    if edited or run.deploy_from:
        text = read_net(editable).text if edited else read_prototxt(derived_deploy(folder))
        write_text(folder.deploy, text)
        run.deploy_from = str(editable) if edited else None
        write_run(folder, run)
