"""Making a run's folder complete in itself: deploy net, mean and class names."""

from vtl.files import write_text
from vtl.formats.deploy import deploy_text
from vtl.formats.transform import Transform
from vtl.formats.weights import write_mean
from vtl.training.checks import NetSummary
from vtl.training.spec import RunSpec


def package(spec: RunSpec, summary: NetSummary) -> None:
    """Write all that scoring needs, apart from the weights."""
    folder, manifest = spec.folder, spec.manifest
    layer = spec.test_layer or spec.data_layer
    transform = Transform.of(layer.message.transform_param, summary.record_shape)
    write_mean(folder.mean, transform.mean)
    classes = manifest.classes if manifest else map(str, range(summary.units))
    write_text(folder.classes, "".join(f"{name}\n" for name in classes))
    video_units = len(manifest.scored_units) if manifest and manifest.image_classes else None
    deploy = deploy_text(spec.net, transform.input_shape, video_units)
    for path in (folder.derived_deploy, folder.deploy):
        write_text(path, deploy)
    write_text(folder.train_val, spec.net.text)
    write_text(folder.solver, spec.solver.text)
