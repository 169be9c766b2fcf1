import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import runs
from tests.support.runs import MIXED, SOURCE
from vtl import workspace


def test_an_empty_workspace_stays_empty_and_nothing_heavy_is_loaded():
    command = [sys.executable, "-X", "importtime", "-m", "vtl", "list"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "No models" in done.stdout and "No datasets" in done.stdout and not any(Path().iterdir())
    assert not {"torch", "numpy"} & {line.split()[-1] for line in done.stderr.splitlines()}


def test_folders_in_every_state_are_listed(vtl, trained):
    def copy(name):
        shutil.copytree(workspace.model(MIXED).path, workspace.model(name).path)
        return workspace.model(name)

    copy("cut").run.write_text("{")
    copy("odd").metrics.write_text("[1]")
    copy("bare").weights.unlink()
    copy("dead").health.write_text('{"dead": "fc7 is off"}')
    runs.edit(copy("begun").run, '"done": true', '"done": false')
    runs.edit(copy("given").run, r'"train_data": ".*"', '"train_data": ""')
    for folder in (
        "models/theirs",
        "models/.next.unfinished",
        "data/raw",
        "data/.new_8.unfinished",
    ):
        Path(folder).mkdir()
    workspace.dataset("stills", 32).manifest.write_text("")
    found = json.loads(vtl("list", "--json").out)
    entries = {x["name"]: x for x in found["models"] + found["datasets"]}
    assert {name: x["state"] for name, x in entries.items()} == {
        **dict.fromkeys((MIXED, SOURCE, "given", "clips_32", "clips_plus_stills_32"), "ready"),
        **dict.fromkeys(("cut", "odd", "bare", "stills_32"), "damaged"),
        **dict.fromkeys(("begun", "next", "new_8"), "unfinished"),
        **dict.fromkeys(("theirs", "raw"), "foreign"),
        "dead": "dead",
    }
    assert (entries[MIXED]["map"], entries["dead"]["map"]) == (runs.stored(MIXED)["map"], None)
    assert entries[SOURCE]["accuracy"] == runs.stored(SOURCE)["top1"]
    assert (entries["clips_32"]["train"], entries["given"]["kind"]) == (9, "imported")
    said = vtl("list").out
    assert "dead: fc7 is off" in said and "models/cut/run.json" in said and "6 videos" in said
