"""A run from a generated solver without clip_gradients is kept, and so is that solver."""

import shutil

import pytest

from tests.support import runs
from vtl import workspace
from vtl.formats.prototxt import read_solver
from vtl.paper import deviations
from vtl.training.loading import load_spec
from vtl.training.spec import RunOptions
from vtl.zoo import generate, nets
from vtl.zoo.experiment import Experiment, parse
from vtl.zoo.recipe import Length

LENGTH, TRAIN = Length(2, 8), ("--engine", "torch", "--yes")
FILES = workspace.prototxt(runs.SOURCE)


def clip_of(folder):
    return read_solver(folder.solver).message.clip_gradients


@pytest.fixture
def unclipped(vtl, prepared, monkeypatch):
    """A finished pre-training without clipping, and the text of its solver."""
    monkeypatch.setattr(nets, "FC6", 16)  # to train in a moment
    monkeypatch.setattr(Experiment, "fc7", 16)
    generate.generate(parse(runs.SOURCE), LENGTH)
    generate.write_files(generate.render_experiment(parse(runs.SOURCE), LENGTH, may_clip=False))
    vtl("train", FILES.solver, *TRAIN)  # by its path, a solver runs as it is
    assert clip_of(workspace.model(runs.SOURCE)) == -1
    return FILES.solver.read_text()


def test_it_stays_done_and_serves_as_a_start(vtl, unclipped):
    assert "done already" in vtl("train", runs.SOURCE, *TRAIN).err
    shutil.rmtree(FILES.path)
    vtl("generate", runs.SOURCE, runs.FROZEN, "--epochs", 2, "--batch", 8)
    assert "pre-train" not in vtl("train", runs.FROZEN, *TRAIN).err
    assert FILES.solver.read_text() == unclipped
    assert clip_of(workspace.model(runs.FROZEN)) == 4


def test_an_update_of_the_committed_solver_does_not_outdate_it(vtl, unclipped):
    generate.write_files(generate.render_experiment(parse(runs.SOURCE), LENGTH))
    runs.edit(FILES.train_val, r"\Z", "# my note\n")
    assert "changed since" not in vtl("diff").out
    assert "done already" in vtl("train", runs.SOURCE, *TRAIN).err
    assert FILES.solver.read_text() == unclipped
    runs.edit(FILES.solver, "momentum", "clip_gradients: 4 momentum")
    assert "changed since" in vtl("diff").out


def test_a_restart_clips_and_then_stays_done(vtl, unclipped):
    vtl("train", runs.SOURCE, "--restart", "--seed", 2, *TRAIN)
    assert FILES.solver.read_text() == unclipped
    vtl("train", runs.SOURCE, "--restart", *TRAIN)
    assert clip_of(workspace.model(runs.SOURCE)) == 4
    assert "done already" in vtl("train", runs.SOURCE, *TRAIN).err


def test_another_length_is_another_run_and_clips(vtl, unclipped):
    vtl("generate", runs.SOURCE, "--epochs", 3, "--batch", 8)
    assert clip_of(FILES) == 4


@pytest.mark.parametrize("may_clip", [False, True])
def test_neither_generated_solver_deviates_from_the_paper(vtl, may_clip):
    experiment = parse("yahoo_2conv_32")
    generate.write_files(generate.render_experiment(experiment, Length(), may_clip))
    assert deviations.of_run(load_spec(experiment.name, RunOptions())) == []
    runs.edit(workspace.prototxt(experiment.name).solver, "momentum: 0.9", "momentum: 0.8")
    assert deviations.of_run(load_spec(experiment.name, RunOptions())) == ["edited solver.prototxt"]
