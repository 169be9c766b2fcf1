"""What makes a run unlike the paper's."""

from pathlib import Path

from vtl import workspace
from vtl.formats.manifest import Manifest, find_manifest
from vtl.formats.run import find_run, replaced_weights
from vtl.formats.sources import batch_of
from vtl.formats.text import settings_fingerprint, written_by
from vtl.training.spec import RunSpec
from vtl.workspace import DatasetFolder
from vtl.zoo import generate, paper
from vtl.zoo.data_size import datasets_of
from vtl.zoo.experiment import Experiment
from vtl.zoo.recipe import Length, recipe_for

_FRAME_TOLERANCE = 0.25  # the paper gives frame counts only roughly


def of_data(manifest: Manifest) -> list[str]:
    """How a dataset differs from the paper's dataset of the same name."""
    name, known = manifest.name, paper.DATASETS.get(manifest.name)
    settings, found = manifest.settings, list[str]()
    if known is None:
        return found
    train, test = manifest.splits["train"], manifest.splits["test"]
    if len(manifest.classes) != known.classes:
        found.append(f"{name} has {len(manifest.classes)} of {known.classes} classes")
    files = known.files or (train.inputs, test.inputs)
    if (train.written, test.written) != files:
        found.append(
            f"{name} has {train.written:,} of {files[0]:,} training and "
            f"{test.written:,} of {files[1]:,} test {known.kind}"
        )
    if known.kind == "videos":
        if abs(train.records / known.train_records - 1) > _FRAME_TOLERANCE:
            found.append(f"{name} has {train.records:,} frames, not about {known.train_records:,}")
        sampling = (settings["fps"], settings["keyframes"], settings["frames_per_video"])
        if sampling != (known.fps, "shots", None):
            found.append(f"{name} is sampled in another way")
    if settings["jpeg"]:
        found.append(f"{name} is stored as JPEG")
    return found


def of_test_data(test_data: str | Path | None) -> list[str]:
    """How the dataset that a run is scored on differs from the paper's, as it is now."""
    manifest = find_manifest(DatasetFolder(Path(test_data))) if test_data else None
    return of_data(manifest) if manifest else []


def of_run(spec: RunSpec) -> list[str]:
    """Empty only for one of the 66, run as published. Other experiments have nothing to meet."""
    experiment, found = spec.experiment, list[str]()
    if experiment is None or experiment not in paper.EXPERIMENTS:
        return found
    # The paper leaves clipping open, so a generated solver without it does not deviate.
    may_clip = spec.solver.message.HasField("clip_gradients") or not written_by(spec.solver.text)
    published = generate.render_experiment(experiment, Length(), may_clip)
    files = workspace.prototxt(spec.name)
    for path, text in ((files.train_val, spec.net.text), (files.solver, spec.solver.text)):
        if settings_fingerprint(text) != settings_fingerprint(published[path]):
            command = written_by(text)
            found.append(f"{path.name} is from `{command}`" if command else f"edited {path.name}")
    recipe = recipe_for(experiment, Length())
    full = recipe.batch * recipe.schedule.iterations
    settings, batch = spec.solver.message, batch_of(spec.data_layer.message) or recipe.batch
    if (images := settings.max_iter * settings.iter_size * batch) < full:
        found.append(f"shorter schedule ({images / full:.2%} of the paper's)")
    if spec.options.precision != "fp32":
        found.append(spec.options.precision)
    if spec.options.reinit:
        found.append(f"--reinit {', '.join(spec.options.reinit)}")
    if spec.options.snapshot:
        found.append(f"resumed from {spec.options.snapshot}")
    elif spec.starting_weights:
        found += _of_start(spec, experiment)
    for key in datasets_of(experiment):
        if manifest := find_manifest(workspace.dataset(*key)):
            found += of_data(manifest)
    return found


def _of_start(spec: RunSpec, experiment: Experiment) -> list[str]:
    """A seed's own pre-training is as good as the first seed's."""
    first = workspace.model(experiment.source.name) if experiment.source else None
    given = [path.resolve() for path in spec.starting_weights]
    for folder in (first, first.seed(spec.seed)) if first else ():
        run = find_run(folder) if given == [folder.weights.resolve()] else None
        if run and not replaced_weights(folder, run):
            return [f"pre-training deviates (see {run.name})"] if run.deviations else []
    return [f"other starting weights ({', '.join(map(str, spec.starting_weights))})"]
