"""When an index is written, used, and made again, and that it never changes a translation."""

import errno
import math
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.io import index_files, indexing
from tests.decoding.toy import ToySystem
from tests.support import run

INDEXES = [f"{name}.decoder-index" for name in ("lm", "reordering", "table")]
DETAILS = ["-print-alignment-info-in-n-best"]


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    ToySystem(1)
    Path("system").mkdir()
    for name in ("moses.ini", "lm", "reordering", "table"):
        Path(name).rename(f"system/{name}")


@pytest.fixture
def packed(monkeypatch):
    """The names of the models that are read as text."""
    names = []

    def spy(original):
        def call(*arguments):
            names.append(Path(arguments[-1].source).name)
            return original(*arguments)

        return call

    monkeypatch.setattr(indexing, "pack_in_memory", spy(indexing.pack_in_memory))
    monkeypatch.setattr(indexing, "write_index", spy(indexing.write_index))
    return names


def translate(folder="system", **keywords):
    decoder = BuiltinDecoder(f"{folder}/moses.ini", flags=DETAILS, **keywords)
    return decoder.decode_sentence(tuple("abcq"), size=20)


def indexes(folder):
    return sorted(file.name for file in Path(folder).rglob("*") if "index" in file.name)


def overwrite(path, data, *, keep_date=False):
    before = Path(path).stat()
    Path(path).unlink()  # an earlier decoder may still have it mapped
    Path(path).write_bytes(data)
    os.utime(path, ns=(0, before.st_mtime_ns + (0 if keep_date else 1)))


def test_only_a_large_system_that_is_not_filtered_gets_indexes_unasked(monkeypatch, packed):
    expected = translate()
    monkeypatch.setattr(indexing, "_WORTH_AN_INDEX", 1)
    assert translate(index="existing") == translate(index="never") == expected
    Path("system/info").write_text("moses.ini\ninput\n")
    assert translate() == expected
    assert indexes(".") == []
    Path("system/info").unlink()
    assert translate() == expected
    assert indexes(".") == INDEXES
    packed.clear()
    assert translate() == expected
    assert packed == []


@pytest.mark.parametrize("large", [0, math.inf])
def test_indexes_go_along_when_the_folder_is_copied(large, packed, monkeypatch):
    monkeypatch.setattr(index_files, "_LARGE", large)
    monkeypatch.setattr(index_files, "_RELEASED", large)
    expected = translate()
    assert sorted(p.name for p in BuiltinDecoder("system/moses.ini").write_indexes()) == INDEXES
    shutil.copytree("system", "copy", copy_function=shutil.copy)
    shutil.rmtree("system")
    packed.clear()
    assert translate("copy", index="existing") == expected
    assert packed == []
    if not large:  # they are stamped again, so nothing needs to be compared
        monkeypatch.delattr(index_files, "fingerprint")
        assert translate("copy") == expected


@pytest.mark.parametrize("large", [0, math.inf])
def test_a_changed_model_is_indexed_again(large, packed, monkeypatch, caplog):
    monkeypatch.setattr(index_files, "_LARGE", large)
    before = translate(index="always")
    text = Path("system/table").read_bytes()
    overwrite("system/table", text.replace(b"x", b"y"), keep_date=True)
    expected = translate(index="never")
    assert translate(index="existing") == expected != before
    assert "table: its index is out of date or damaged" in caplog.text
    packed.clear()
    assert translate() == translate() == expected
    assert packed == ["table"]


def test_an_index_of_other_settings_or_another_version_is_not_used(packed):
    translate(index="always")
    packed.clear()
    translate(encoding="latin-1")
    for name in INDEXES:
        file = Path("system", name)
        overwrite(file, file.read_bytes().replace(b" index\n\x01", b" index\n\x02", 1))
    translate(encoding="latin-1")
    assert packed == ["lm", "table", "reordering"] * 2


@pytest.mark.skipif(os.name != "posix", reason="about file modes")
def test_an_index_has_no_readers_that_its_model_lacks():
    Path("system/table").chmod(0o600)
    translate(index="always")
    assert Path("system/table.decoder-index").stat().st_mode & 0o777 == 0o600
    assert Path("system/lm.decoder-index").stat().st_mode == Path("system/lm").stat().st_mode


def damaged(data, rng):
    at, length = rng.randrange(len(data)), rng.choice([1, 1, 4, 64])
    new = bytes(byte ^ rng.choice([1, 128, 255]) for byte in data[at : at + length])
    return rng.choice([data[:at], data + new, *[data[:at] + new + data[at + length :]] * 8])


@pytest.mark.parametrize("name", INDEXES)
def test_a_damaged_index_is_made_again(name):
    rng, expected, file = random.Random(1), translate(index="always"), Path("system", name)
    whole = file.read_bytes()
    for _ in range(15):
        overwrite(file, damaged(whole, rng), keep_date=True)
        assert translate() == expected
        assert file.read_bytes() == whole


@pytest.mark.parametrize("name", INDEXES)
def test_damage_to_a_stamped_large_index_gives_a_result_or_a_refusal(name, monkeypatch):
    monkeypatch.setattr(index_files, "_LARGE", 0)
    translate(index="always")
    rng, file = random.Random(2), Path("system", name)
    whole = file.read_bytes()
    for _ in range(int(os.environ.get("FUZZ_EXAMPLES", "40"))):
        overwrite(file, damaged(whole, rng), keep_date=True)
        with suppress(InputError):
            assert all(math.isfinite(found.total) for found in translate(index="existing"))


def test_a_read_only_folders_indexes_go_to_the_cache_or_are_done_without(monkeypatch, packed):
    def refusing(path, original=index_files.atomic_binary):
        if path.parent.name in read_only:
            raise OSError(errno.EROFS, "Read-only file system")
        return original(path)

    expected = translate()
    monkeypatch.setattr(index_files, "atomic_binary", refusing)
    monkeypatch.setattr(indexing, "_WORTH_AN_INDEX", 1)
    read_only = ["system", "phrase-scorer"]
    assert translate() == expected
    with pytest.raises(OSError, match="Read-only"):
        translate(index="always")
    read_only.pop()
    assert translate() == expected
    assert (len(indexes("cache")), indexes("system")) == (3, [])
    packed.clear()
    assert translate() == expected
    assert packed == []


def test_the_command_indexes_in_a_given_folder_and_leaves_nothing_of_a_failure():
    command = ["hybrid-decoder", "-f", "system/moses.ini", "-index-dir", "here", "-index"]
    assert "unknown index mode 'yes'" in run(*command, "yes", status=2).stderr
    table = Path("system/table").read_text()
    Path("system/table").write_text(table + "a ||| b\n")
    assert "2 field(s)" in run(*command, "always", stdin="", status=2).stderr
    assert [name.partition(".")[0] for name in indexes(".")] == ["lm"]
    Path("system/table").write_text(table)
    assert run(*command, "always", stdin="").stderr.count("Indexing") == 2
    assert (len(indexes("here")), indexes("system")) == (3, [])
