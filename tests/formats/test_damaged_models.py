"""Changed bytes in an ini, a table or an ARPA file give a result or an `InputError`.

FUZZ_EXAMPLES sets the number of examples, for a longer run.
"""

import gzip
import math
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moses_bridge.checks.check_file import check_file
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.formats.ini.ini_paths import relocate_ini
from moses_bridge.formats.ini.ini_weights import unknown_word_cost, with_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.packed_tables import PackedPhrases, floored_logs
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.formats.table.table_packing import phrase_table_packing
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.index_files import pack_in_memory
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.lm.ngram_loader import load_for_scoring, load_ngram_model
from moses_bridge.scoring.ini_columns import declare_columns
from tests.decoding.small_system import FOLDER, INI, copy_system

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)

NEW_INI = INI + (
    "[feature-add]\nLexicalReordering name=LR0 type=wbe-msd-backward-fe path=reordering\n"
    "[weight-add]\nLR0= 1 1 1\n[feature-overwrite]\nTM0 table-limit=5 tuneable-components=1\n"
    "[feature-name-overwrite]\nSRILM KENLM\n[weight-overwrite]\nTM0= x\n[stack]\n9\n"
    "[alternate-weight-setting]\nid=other\nTM0= 1\n"
)
OLD_INI = (
    "[ttable-file]\n0 0 0 1 pt\n[lmodel-file]\n8 0 2 lm.arpa\n[weight-l]\n0.5\n[weight-t]\n0.2\n"
    "[distortion-file]\n0-0 msd-fe 3 reordering\n[weight-d]\n1\n1\n1\n1\n[weight-w]\n-1\n"
)
REORDERING = b"house ||| maison ||| 0.5 0.25 0.25\nsee ||| vois ||| 0.8 0.1 0.1\n"
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r\f #,-.019=[]_ex|\\/\xff"),
    *b"||| nan inf -inf 1e39 1e999 99999999999 \xef\xbb\xbf \xd9\xa1 <s> <unk> [X] path=".split(),
    b"9" * 5000,
]
EDIT = st.tuples(
    st.integers(0, 999),
    st.sampled_from([0, 0, 1, 1, 2, 5, 20, 1000]),
    st.sampled_from([b"", *PIECES]) | st.binary(max_size=3),
)


def damaged(*originals):
    """One of the files, perhaps gzipped, with a few runs of bytes replaced."""

    def edit(data, edits):
        for place, length, piece in edits:
            start = place * 7919 % (len(data) + 1)
            data = data[:start] + piece + data[start + length :]
        return data

    forms = [*originals * 5, gzip.compress(originals[0], mtime=0)]
    return st.builds(edit, st.sampled_from(forms), st.lists(EDIT, min_size=1, max_size=3))


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    copy_system()
    Path("reordering").write_bytes(REORDERING)
    Path("moses.ini").write_text(NEW_INI)


def decode():
    with suppress(InputError):
        [hypotheses] = BuiltinDecoder("moses.ini", threads=1).decode([("see", "house")], size=3)
        assert all(math.isfinite(hypothesis.total) for hypothesis in hypotheses)


@fuzz
@given(damaged(NEW_INI.encode(), OLD_INI.encode()))
def test_an_ini(data):
    Path("moses.ini").write_bytes(data)
    check_file("moses.ini")
    decode()
    for use in (
        lambda ini: declare_columns(ini, "pt", "scored", 1, [0.1]),
        lambda ini: with_weights(ini, {"TM0": [1]}),
        lambda ini: relocate_ini(ini.path, "new.ini"),
        unknown_word_cost,
    ):
        with suppress(InputError):
            use(MosesIni.read("moses.ini"))


@fuzz
@given(damaged((FOLDER / "pt").read_bytes()))
def test_a_phrase_table(data):
    Path("pt").write_bytes(data)
    check_file("moses.ini")
    check_file("pt")
    decode()
    with suppress(InputError):
        blocks = list(read_rows("pt", DEFAULT_READING))
        pairs = [(entry.source, entry.target) for entry in read_table("pt")]
        assert [pair for rows in blocks for pair in rows.pairs] == pairs
        texts = [rows.with_scores(np.zeros((len(rows.lines), 1))) for rows in blocks]
        assert "".join(texts).count("\n") == len(pairs)
        table = PackedPhrases(pack_in_memory(phrase_table_packing("pt", DEFAULT_READING)), "pt")
        assert table.targets(np.arange(len(pairs))) == [target for _, target in pairs]
        scores = floored_logs(np.array([entry.scores for entry in read_table("pt")]))
        assert table.log_scores(np.arange(len(pairs))) == pytest.approx(scores)


@fuzz
@given(damaged(REORDERING))
def test_a_reordering_table(data):
    Path("reordering").write_bytes(data)
    check_file("moses.ini")
    decode()


@fuzz
@given(damaged((FOLDER / "lm.arpa").read_bytes()))
def test_an_arpa_file_gives_the_same_with_and_without_kenlm(data):
    def score(load):
        with suppress(InputError):
            model = load("lm.arpa", DEFAULT_READING)
            return model.score(["vois", "maison", "new", "vois", "chats"])
        return None

    Path("lm.arpa").write_bytes(data)
    ours = score(load_ngram_model)
    assert ours is None or math.isfinite(ours)
    assert score(load_for_scoring) == (ours and pytest.approx(ours, rel=1e-4))
