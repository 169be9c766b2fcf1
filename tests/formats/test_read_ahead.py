import os
from pathlib import Path

import numpy as np
import pytest

from vtl.formats.database import Writer
from vtl.formats.read_ahead import read_ahead


@pytest.mark.parametrize("first", [0, 1, 777, 1499])
def test_the_disk_is_asked_for_exactly_the_records_that_follow(monkeypatch, first):
    rng = np.random.default_rng(first)
    records = [(b"%0100d" % x, rng.bytes(rng.choice([9, 5000, 9000]))) for x in range(1500)]
    with Writer(Path("db")) as writer:
        for part in np.array_split(rng.permutation(1500), 3):
            writer.put([records[index] for index in part])
    content, asked = Path("db/data.mdb").read_bytes(), []
    monkeypatch.setattr(
        os, "posix_fadvise", lambda _, at, length, __: asked.append(content[at + 16 : at + length])
    )
    list(read_ahead(Path("db/data.mdb"), os.sysconf("SC_PAGESIZE"), records[first][0]))
    assert asked == [value for _, value in records[first:] if len(value) > 9]


def test_a_damaged_index_only_ends_the_advice():
    with Writer(Path("db")) as writer:
        writer.put([(b"%d" % x, bytes(5000)) for x in range(500)])
    os.truncate("db/data.mdb", 2 * os.sysconf("SC_PAGESIZE"))
    assert list(read_ahead(Path("db/data.mdb"), os.sysconf("SC_PAGESIZE"), b"")) == []
