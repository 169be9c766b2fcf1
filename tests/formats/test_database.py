import random
import shutil
from pathlib import Path

import lmdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import nets
from vtl.errors import VtlError
from vtl.formats.database import Database, Writer


def write_by_the_library(seed, count, version=0):
    """Long keys make a deep tree, and several commits with deletions leave stale pages in it."""
    rng, kept = random.Random(seed), {}
    shutil.rmtree("db", ignore_errors=True)
    with lmdb.open("db", 1 << 28, sync=False, lib_version=version) as env:
        for _ in range(rng.randint(1, 4)):
            with env.begin(write=True) as writing:
                for key in rng.sample(list(kept), len(kept) // 3):
                    writing.delete(key)
                    del kept[key]
                for _ in range(count):
                    key = rng.randbytes(rng.choice([1, 2, 17, 400, 511]))
                    kept[key] = rng.randbytes(rng.choice([0, 30, 1500, 9000]))
                    writing.put(key, kept[key])
        return dict(sorted(kept.items()))


def test_a_key_that_is_not_there_gives_no_other_record():
    with Writer(Path("db")) as writer:
        writer.put([(b"b", b""), (b"d", b"")])
    database = Database(Path("db"))
    assert [bytes(key) for key, _ in database.records(b"c")] == [b"d"]
    assert not list(database.records(b"e"))
    with pytest.raises(VtlError, match="no record"):
        database.picture(b"c")


def test_records_out_of_order_are_not_dropped_in_silence():
    with Writer(Path("db")) as writer, pytest.raises(VtlError, match="out of order"):
        writer.put([(b"b", b""), (b"a", b"")], in_order=True)


def test_the_map_grows():
    with Writer(Path("db"), map_size=1 << 16) as writer:
        writer.put([(b"%03d" % index, bytes(50_000)) for index in range(100)])
    assert len(Database(Path("db"))) == 100


@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_database_cut_off_is_refused(share):
    nets.write_database(count=200)
    file = Path("db/data.mdb")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(VtlError, match=r"^db: "):
        Database(Path("db"))


@given(st.integers(), st.integers(1, 300), st.sampled_from([0, 1]), st.binary(max_size=3))
def test_what_the_library_stored_is_read_in_order(seed, count, version, start):
    stored = write_by_the_library(seed, count, version)
    assert list(Database(Path("db"))) == list(stored)
    found = [(bytes(key), bytes(value)) for key, value in Database(Path("db")).records(start)]
    assert found == [(key, value) for key, value in stored.items() if key >= start]
