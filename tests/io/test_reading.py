import bz2
import gzip
import lzma
import os
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sacremoses import MosesTokenizer

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import escape, split_words, unescape
from moses_bridge.formats.corpus import read_parallel
from moses_bridge.io.reading import ReadOptions, read_lines, rereadable
from moses_bridge.io.writing import atomic_text, check_outputs, write_lines

with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def lines_of(data, **options):
    Path("input").write_bytes(data)
    return [line for _, line in read_lines("input", ReadOptions(**options))]


@with_files
@given(st.lists(st.binary(max_size=30).map(lambda data: data.translate(None, b"\n\r\0"))))
def test_any_bytes_survive_reading_and_writing(lines):
    data = b"".join(line + b"\n" for line in [b"first", *lines])
    write_lines("copy", lines_of(data))
    assert Path("copy").read_bytes() == data


def test_characters_and_line_ends_may_straddle_blocks():
    lines = ["é€𝄞" * (n % 17) for n in range(1, 9000)]
    for encoding in ("utf-8", "utf-16"):
        assert lines_of("\r\n".join(lines).encode(encoding)) == lines


@given(st.text("a \t\xa0\x85\u2028\r\x0b\x0c"))
def test_only_space_and_tab_divide_words(text):
    assert split_words(text) == tuple(w for part in text.split("\t") for w in part.split(" ") if w)


@given(st.lists(st.sampled_from([*"&|<>'\"[]a;#", "amp;", "&apos;", "&#124;"])).map("".join))
def test_escaping_equals_the_moses_tokenisers_and_is_undone(text):
    assert escape(text) == MosesTokenizer().escape_xml(text)
    assert unescape(escape(text)) == text


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_truncated_archive_is_an_error_with_a_line(suffix):
    write_lines(f"whole.{suffix}", map(str, range(50_000)))
    with pytest.raises(InputError, match=r"^input:\d+: the archive is truncated"):
        lines_of(Path(f"whole.{suffix}").read_bytes()[:-6])


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_the_suffix_chooses_an_outputs_compression(suffix, module):
    write_lines(f"out.{suffix}", ["a", "b"])
    assert module.decompress(Path(f"out.{suffix}").read_bytes()) == b"a\nb\n"


def test_an_endless_line_is_refused_without_reading_it_all():
    with pytest.raises(InputError, match=r"input:2: the line is longer than 1 MiB"):
        lines_of(gzip.compress(b"a\n" + b"x" * (8 << 20))[:-4])
    assert len(lines_of(b"x" * (3 << 19), max_words=2000)[0]) == 3 << 19


def test_files_of_different_lengths_are_refused_with_both_counts():
    write_lines("a", "123")
    write_lines("b", "12")
    with pytest.raises(InputError, match="b: 2 lines, but a has 3"):
        read_parallel(["a", "b"])


def test_a_pipe_can_be_read_twice_and_keeps_its_name():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[gzip.compress(b"a\n")]).start()
    with rereadable("pipe") as path:
        assert list(read_lines(path)) == list(read_lines(path)) == [(1, "a")]
        assert str(path) == "pipe"


def test_an_interrupted_write_leaves_the_earlier_file_and_nothing_else():
    write_lines("out", ["old"])
    with pytest.raises(KeyboardInterrupt), atomic_text("out") as output:
        output.write("new")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("out", "old\n")]


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_output_linked_to_an_input_is_refused(link):
    write_lines("in", ["a"])
    link(Path("out"), "in")
    with pytest.raises(InputError, match="also an input"):
        check_outputs(["out"], ["in"])


def test_an_archive_made_by_pzstd_is_read():
    write_lines("made.zst", ["a", "b"])
    archive = Path("made.zst").read_bytes()
    size_frame = b"\x50\x2a\x4d\x18\4\0\0\0" + len(archive).to_bytes(4, "little")
    assert lines_of(size_frame + archive) == ["a", "b"]


@pytest.mark.parametrize("count", [2, 500_000])
def test_lines_that_end_in_cr_alone_are_named(count):
    with pytest.raises(InputError, match="input:1: the lines end in lone carriage returns"):
        lines_of(b"a b\r" * count)


def test_crs_before_a_final_lf_are_named_too(caplog):
    assert lines_of(b"a\rb\n") + lines_of(b"a\r") == ["a\rb", "a"]
    assert caplog.text == ""
    with pytest.raises(InputError, match="lone carriage returns"):
        lines_of(b"a\rb\rc\n")
    assert lines_of(b"a\rb\rc\nd\n") == ["a\rb\rc", "d"]
    assert "input:1: 2 CRs do not end lines" in caplog.text
    Path("input").write_bytes(b"a b c\r" * 1000 + b"\n")
    with pytest.raises(InputError, match="lone carriage returns"):
        read_parallel(["input"])
