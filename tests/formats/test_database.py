import itertools
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import lmdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import nets
from vtl.errors import VtlError
from vtl.formats import database, pages
from vtl.formats.database import Database, Writer
from vtl.formats.pages import Index

FILE = Path("db/data.mdb")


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
        return dict(sorted(kept.items())), env.stat()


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
def test_the_index_finds_what_the_library_stored(seed, count, version, start):
    stored, stat = write_by_the_library(seed, count, version)
    assert list(Database(Path("db"))) == list(stored)
    content, index = FILE.read_bytes(), Index(FILE, stat["psize"])
    for first in (start, random.Random(seed).choice(list(stored))):
        places = list(index.places(first))
        assert [key for key, _, _ in places] == [key for key in stored if key >= first]
        for key, offset, length in places:
            if length or len(stored[key]) > stat["psize"]:
                assert content[offset : offset + length].endswith(stored[key])


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="needs Linux")
def test_records_are_requested_ahead_only_once_the_disk_is_waited_for(monkeypatch):
    with Writer(Path("db")) as writer:
        order = random.Random(0).sample(range(60), 60)
        writer.put([(b"%02d" % index, bytes([index + 1]) * 200_000) for index in order])
    monkeypatch.setattr(pages, "_AHEAD", 32)
    content, requested = FILE.read_bytes(), bytearray()
    monkeypatch.setattr(
        os, "posix_fadvise", lambda _, at, length, __: requested.extend(content[at : at + length])
    )
    monkeypatch.setattr(database, "disk_waits", lambda: 7)
    assert len(list(Database(Path("db")).records())) == 60
    assert not requested
    monkeypatch.setattr(database, "disk_waits", itertools.count().__next__)
    records = Database(Path("db")).records(b"10")
    assert next(records)[0] == b"10"
    assert [x for x in range(60) if bytes([x + 1]) * 200_000 in requested] == [*range(10, 43)]
    assert [value[0] for _, value in records] == [*range(12, 61)]


def test_a_zeroed_page_never_shortens_the_list_of_keys():
    stored, stat = write_by_the_library(0, 60)
    assert stat["depth"] > 2
    whole, size, refused = FILE.read_bytes(), stat["psize"], 0
    for start in range(2 * size, len(whole), size):
        FILE.write_bytes(whole[:start] + bytes(size) + whole[start + size :])
        try:
            assert list(Database(Path("db"))) == list(stored)
        except VtlError as error:
            assert str(error).startswith("db: the database is damaged")
            refused += 1
    assert refused == stat["branch_pages"] + stat["leaf_pages"]


def test_junk_in_the_index_gives_a_message_or_places():
    stored, stat = write_by_the_library(1, 60)
    whole, rng, finished = FILE.read_bytes(), random.Random(0), 0
    for _ in range(200):
        content = bytearray(whole)
        for _ in range(len(whole) // 4000):
            content[rng.randrange(2 * stat["psize"], len(whole))] = rng.randrange(256)
        FILE.write_bytes(content)
        index = Index(FILE, stat["psize"])
        with suppress(VtlError):
            finished += len(list(index.fetching(index.places()))) == len(stored)
    assert 0 < finished < 200
