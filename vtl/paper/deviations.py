"""What makes a run unlike the paper's."""

from pathlib import Path

from vtl import workspace
from vtl.formats.manifest import Manifest, find_manifest
from vtl.formats.run import find_run
from vtl.formats.text import meaning, written_by
from vtl.training.spec import Job
from vtl.workspace import ModelFolder
from vtl.zoo import generate, paper
from vtl.zoo.sizing import datasets_of

_FRAME_TOLERANCE = 0.25  # the paper gives frame counts only roughly


def of_data(manifest: Manifest) -> list[str]:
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
        if (settings["fps"], settings["keyframes"], settings["frames_per_video"]) != (
            known.fps,
            "shots",
            None,
        ):
            found.append(f"{name} is sampled in another way")
    if settings["jpeg"]:
        found.append(f"{name} is stored as JPEG")
    return found


def of_run(job: Job) -> list[str]:
    """Empty only for one of the 66, run as published. Other experiments have nothing to meet."""
    experiment, found = job.experiment, list[str]()
    if experiment is None or experiment not in paper.EXPERIMENTS:
        return found
    published = generate.render(experiment, generate.Options())
    files = workspace.prototxt(job.name)
    for path, text in ((files.train_val, job.net.text), (files.solver, job.solver.text)):
        if meaning(text) != meaning(published[path]):
            command = written_by(text)
            found.append(f"{path.name} is from `{command}`" if command else f"edited {path.name}")
    full = generate.published_length(experiment)
    if (images := job.solver.message.max_iter * job.batch) < full:
        found.append(f"shorter schedule ({images / full:.2%} of the paper's)")
    if job.request.precision != "fp32":
        found.append(job.request.precision)
    if job.request.reinit:
        found.append(f"--reinit {', '.join(job.request.reinit)}")
    if job.start:
        found += _of_start(job.start, generate.starting_weights(experiment))
    for key in datasets_of(experiment):
        if manifest := find_manifest(workspace.dataset(*key)):
            found += of_data(manifest)
    return found


def _of_start(start: Path, expected: Path | None) -> list[str]:
    is_expected = expected is not None and start.resolve() == expected.resolve()
    run = find_run(ModelFolder(start.parent)) if is_expected else None
    if run is None:
        return [f"other starting weights ({start})"]
    return [f"pre-training deviates (see {run.name})"] if run.deviations else []
