"""The cache of results, as a file: its bound, its privacy, and faults. Run as a module, this is a writer."""

import itertools
import os
import sqlite3
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from jaxcore import files
from jaxcore.data import results
from jaxcore.data.images.measures import LOOK
from jaxcore.data.images.reading import Read
from jaxcore.data.results import Results
from jaxcore.errors import InputError
from tests.support import ROOT, slow

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and owners")


def result(number):
    look = np.zeros((), LOOK)
    look["size"] = number
    return Read(f"{number:032x}", look=look, outputs=np.random.default_rng(number).random(1000, np.float32))


def kept(numbers, identity="net", recipe="recipe"):
    """Which of these results a new command finds. None that it finds may be wrong."""
    cache = Results(identity)
    found = {number: read for number in numbers if (read := cache.get(recipe, f"{number:032x}"))}
    for number, read in found.items():
        assert (read.look, read.outputs.tobytes()) == (result(number).look, result(number).outputs.tobytes())
    return list(found)


def keep(numbers, identity="net"):
    Results(identity).add("recipe", list(map(result, numbers)))


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFORMAL_LENS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "results" / "v1.sqlite"


def test_a_result_is_for_one_network_and_one_recipe(file):
    keep(range(3))
    keep(range(3), identity=None)
    assert kept(range(5)) == [0, 1, 2]
    assert kept(range(5), "other") == kept(range(5), recipe="other") == kept(range(5), None) == []


def test_nan_is_never_kept(file):
    Results("net").add("recipe", [result(0)._replace(outputs=np.float32([0, np.nan])), result(1)])
    assert kept(range(2)) == [1]


def test_the_file_stays_within_its_bound_and_the_oldest_go(file, monkeypatch):
    for gigabytes in (0.002, 0.0005):
        monkeypatch.setenv("CONFORMAL_LENS_CACHE_GB", str(gigabytes))
        for start in range(0, 600, 100):
            keep(range(start, start + 100))
            assert file.stat().st_size <= gigabytes * 1e9
        left = kept(range(600))
        assert left == list(range(left[0], 600))
        assert len(left) == pytest.approx(430_000 * gigabytes / results.GIGABYTES, abs=20)


def test_a_bound_of_zero_keeps_nothing_and_a_bad_one_is_refused(file, monkeypatch):
    monkeypatch.setenv("CONFORMAL_LENS_CACHE_GB", "0")
    keep([0])
    assert (kept([0]), file.exists()) == ([], False)
    for text in ("2GB", "-1", "nan"):
        monkeypatch.setenv("CONFORMAL_LENS_CACHE_GB", text)
        with pytest.raises(InputError, match="CONFORMAL_LENS_CACHE_GB"):
            keep([0])


@posix
def test_only_the_user_can_open_it(file, monkeypatch):
    def modes(*paths):
        return [stat.S_IMODE(path.stat().st_mode) for path in paths]

    cache = file.parents[1]
    keep([0])
    assert modes(cache, file.parent, file) == [0o700, 0o700, 0o600]
    cache.chmod(0o775)
    file.parent.chmod(0o775)
    keep([1])
    assert modes(cache, file.parent) == [0o775, 0o700], "a chosen folder may be shared on purpose"
    monkeypatch.delenv("CONFORMAL_LENS_CACHE")
    monkeypatch.setattr(files, "user_cache_path", lambda _: cache)
    assert modes(files.cache_dir()) == [0o700]


@posix
def test_another_users_results_are_neither_read_nor_written(file, monkeypatch, caplog):
    keep([0])
    with monkeypatch.context() as patch:
        patch.setattr(os, "getuid", lambda: file.stat().st_uid + 1)
        keep([1])
        assert kept(range(2)) == []
    assert "another user" in caplog.text
    assert kept(range(2)) == [0]


def test_damage_never_gives_a_wrong_result_and_the_cache_recovers(file):
    keep(range(6))
    whole, rng, lost = file.read_bytes(), np.random.default_rng(0), 0
    places = [*rng.integers(len(whole), size=60), *rng.integers(100, size=30), *range(3800, 4096, 10)]
    # Byte 18 marks the file as read-only.
    flipped = [whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :] for at in places if at != 18]
    for content in [*flipped, whole[:9000], b"not a database" * 100]:
        file.write_bytes(content)
        lost += len(kept(range(6))) < 6
        keep(range(6))
        keep(range(6))
        assert len(kept(range(6))) == 6
    assert lost > 20


@pytest.mark.parametrize("pragma", ["max_page_count = 1", "query_only = 1"])
def test_a_full_or_read_only_disk_still_gives_what_is_there(pragma, file, monkeypatch, caplog):
    def connect(*given, connect=sqlite3.connect, **named):
        database = connect(*given, **named)
        database.execute(f"PRAGMA {pragma}")
        return database

    keep(range(3))
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect)
        cache = Results("net")
        for start in (10, 20):
            cache.add("recipe", list(map(result, range(start, start + 10))))
        assert cache.get("recipe", result(0).digest)
    assert len(caplog.records) == 1
    assert kept(range(30)) == [0, 1, 2]


def test_a_command_that_hangs_in_a_write_holds_up_another_only_once(file, monkeypatch, caplog):
    keep([0])
    monkeypatch.setattr(results, "WAIT_SECONDS", 0.05)
    cache, other = Results("net"), sqlite3.connect(file)
    other.execute("BEGIN EXCLUSIVE")
    assert cache.get("recipe", result(0).digest) is None
    other.close()
    assert cache.get("recipe", result(0).digest) is None
    assert (len(caplog.records), kept([0])) == (1, [0])


def test_a_cache_that_cannot_be_written_gets_a_spare(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CONFORMAL_LENS_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    keep([0])
    assert (kept([0]), files.cache_dir().parent, len(caplog.records)) == ([0], tmp_path, 1)


@slow
def test_writers_at_once_and_kills_lose_nothing_that_was_written(file, tmp_path):
    starts = [0, 10**6, 2 * 10**6]
    logs = [tmp_path / str(start) for start in starts]
    command = [sys.executable, "-m", "tests.data.test_results"]
    writers = [subprocess.Popen([*command, log], cwd=ROOT, stderr=subprocess.PIPE) for log in logs]
    try:
        while not all(log.exists() and log.stat().st_size > 10 for log in logs):
            assert [writer.poll() for writer in writers] == [None] * 3
            time.sleep(0.02)
    finally:
        for writer in writers:
            writer.kill()
        said = [writer.communicate()[1] for writer in writers]
    assert said == [b""] * 3
    for start, log in zip(starts, logs, strict=True):
        written = 20 * log.stat().st_size
        assert len(kept(range(start, start + written + 20))) in (written, written + 20)


if __name__ == "__main__":
    log, cache = Path(sys.argv[1]), Results("net")
    for start in itertools.count(int(log.name), 20):
        cache.add("recipe", list(map(result, range(start, start + 20))))
        with log.open("a") as batches:
            batches.write(".")
        time.sleep(0.02)
