"""Filtering a table must never change what Moses makes of the input."""

import gzip
from pathlib import Path

import pytest

from moses_bridge.decoding.filtering import filtered_system
from moses_bridge.decoding.flags import absorb_model_flags, with_switches
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.ini.sections import SECTIONS
from moses_bridge.formats.table.source_filter import SourceFilter, read_filter_text
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.io.work_folder import keyed_work_folder
from tests.decoding.small_system import FOLDER, INI, MODELS, copy_system, moses_list
from tests.moses import moses_answer

PLAIN = "see house\n"
XML, LATTICE = (FOLDER / "xml.in").read_text(), (FOLDER / "plf.in").read_text()
PLF_INI = (FOLDER / "plf.ini").read_text()
BRACES = XML.replace("<", "{{").replace(">", "}}")
FACTORED = INI.replace("[input-factors]\n0", "[input-factors]\n1\n0")
OTHER_TABLE = "! ||| ! ||| 1\nhouse|NN ||| maison ||| 1\nsee ||| vois ||| 1\nsaw ||| vu ||| 1\n"

# The ini, the flags, the input, and whether the table is filtered.
CASES = {
    "plain": (INI, [], PLAIN, True),
    "xml mode without tags": (INI, ["-xi", "exclusive"], PLAIN, True),
    "inclusive": ((FOLDER / "xml.ini").read_text(), [], XML, False),
    "exclusive": (INI, ["-xi", "exclusive"], '<n translation="vois">x</n> <b>house</b>\n', False),
    "ignore": (INI, ["--xml-input", "ignore"], XML, False),
    "constraint": (INI, ["-xml-input", "constraint"], "<zone>see house</zone>\n", False),
    "wall": (INI, ["-xi", "inclusive"], "see<wall/>house\n", False),
    "brackets": (INI + "[xml-brackets]\n{{ }}\n", ["-xi", "inclusive"], BRACES, False),
    "short brackets": (INI, ["-xi", "ignore", "-xb", "( )"], "see (b)house(/b)\n", False),
    "placeholder": (
        INI,
        ["-xi", "inclusive", "-placeholder-factor", "1"],
        'see house <ne translation="@num@" entity="7">@num@</ne> cats\n',
        False,
    ),
    "seg": (INI, [], '<SEG id="0">see house</SEG>\n', False),
    "unclosed seg": (INI, [], "<seg>see house\n", False),
    "dlt": (INI, [], 'see <dlt type="none"/>house\n', False),
    "passthrough": (INI, ["-print-passthrough"], "see <passthrough a>house\n", False),
    "lattice": (PLF_INI, [], LATTICE, False),
    "lattice flag": (PLF_INI.replace("[inputtype]\n2", ""), ["-inputtype", "2"], LATTICE, False),
    "confusion network": (PLF_INI, ["-inputtype", "1"], "see 1\nx 0.5 house 0.5\n\n", False),
    "factors": (FACTORED, [], "V|see N|house\n", False),
    "surplus factors": (INI, [], "see|V house|N\n", False),
    "delimiter": (INI + "[factor-delimiter]\n_\n", [], "see_V house_N\n", False),
    "short delimiter": (INI, ["-fd", "+"], "see+V house+N\n", False),
    "carriage return": (INI, [], "\rsee house\n", False),
    "not filterable": (INI.replace("path=pt", "path=pt filterable=false"), [], PLAIN, False),
    "factors in the table": (INI.replace("path=pt", "path=other"), [], PLAIN, True),
    "overwritten": (INI + "[feature-overwrite]\nTM0 path=other\n", [], PLAIN, True),
    "overwritten by flag": (INI, ["-feature-overwrite", "TM0 path=other"], PLAIN, True),
}


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    copy_system()
    Path("other").write_text(OTHER_TABLE)
    Path("work").mkdir()


def filtered(name):
    """Write the case's ini, and the one that tuning gives Moses. Return the flags for that."""
    text, flags, source, is_filtered = CASES[name]
    Path(f"{name}.ini").write_text(text)
    Path("source").write_text(source)
    ini, flags = absorb_model_flags(MosesIni.read(f"{name}.ini"), flags)
    work = keyed_work_folder(Path("work"), f"{list(CASES).index(name)}-", "key")
    result = filtered_system(ini, list(read_sentences("source")), work, DEFAULT_READING, flags)
    result.write(f"{name}.filtered.ini")
    assert (result != ini) == is_filtered, name
    return flags


def test_moses_translates_alike_with_the_tables_that_tuning_gives_it():
    later_flags = {name: filtered(name) for name in CASES}
    tables = sorted(Path("work").rglob("table-*.gz"))
    kept = b"".join(gzip.decompress(table.read_bytes()) for table in tables)
    assert (b"see" in kept, b"cats" in kept, b"saw" in kept) == (True, False, False)

    def ask():
        return {
            name: [
                moses_list(f"{name}.ini", source, *flags),
                moses_list(f"{name}.filtered.ini", source, *later_flags[name]),
            ]
            for name, (_, flags, source, _) in CASES.items()
        }

    inis = [Path(f"{name}.filtered.ini") for name in CASES]
    given = [CASES, later_flags, OTHER_TABLE, *MODELS, *inis, *tables]
    for name, (whole, cut) in moses_answer("filtered-input", ask, given=given).items():
        assert cut == whole, name
        assert whole[0][0].startswith("vois maison"), name


@pytest.mark.parametrize("name", CASES)
def test_a_filter_text_never_loses_a_line_that_moses_needs(name, caplog):
    text, flags, source, _ = CASES[name]
    Path("case.ini").write_text(text)
    Path("source").write_text(source)
    needs_ini = name in ("short brackets", "delimiter", "short delimiter")  # these look like words
    ini = with_switches(MosesIni.read("case.ini"), flags, SECTIONS) if needs_ini else None
    sentences = read_filter_text("source", DEFAULT_READING, ini)
    if sentences is None:
        assert "the whole table is kept" in caplog.text
    else:
        assert ("see", "house") in SourceFilter(sentences)


def test_text_that_merely_resembles_markup_is_filtered():
    Path("source").write_text("a < b > c <unk>\nthe wall / floor\n( ( ( &apos; a\npage 1\n")
    assert read_filter_text("source", DEFAULT_READING) == list(read_sentences("source"))
