"""What `build` writes, beside what Moses's trainer and lmplz wrote from the same alignment."""

import re
from pathlib import Path

import numpy as np
import pytest
import sacrebleu

from moses_bridge.building.build_system import build_system
from moses_bridge.formats.ini.moses_ini import MosesIni
from tests.building.builds import build, lines_of, read_arpa
from tests.moses import moses_answer, run_moses


@pytest.fixture(scope="module")
def system(sample, tmp_path_factory):
    """With 1 MiB, each sort merges more than ten runs."""
    ini = build_system(
        sample / "train.en",
        sample / "train.fr",
        tmp_path_factory.mktemp("system"),
        alignment=sample / "train.align.gz",
        order=3,
        sort_memory=1,
    )
    return ini.parent


def decode(name, system, text):
    """Moses's translations with a system that we built."""
    ini = (system / "moses.ini").read_text().replace(str(system.resolve()), "")
    # The last digits of a logarithm may depend on the CPU. Other tests check these numbers.
    lm = [
        re.sub(rb"^[-\d.e]+\t|\t[-\d.e]+$", b"#", line) for line in lines_of(system / "lm.arpa.gz")
    ]
    output = moses_answer(
        name,
        lambda: run_moses("moses", "-f", system / "moses.ini", "-v", 0, stdin=text),
        given=[ini, system / "phrase-table.gz", system / "reordering-table.gz", lm, text],
    )
    return [line.strip(" ") for line in output.split("\n")[:-1]]


@pytest.mark.parametrize("table", ["phrase-table.gz", "reordering-table.gz"])
def test_tables_are_moses_tables_byte_for_byte(system, sample, table):
    assert lines_of(system / table) == lines_of(sample / table)


def test_language_model_is_that_of_lmplz(system, sample):
    ours, theirs = read_arpa(system / "lm.arpa.gz"), read_arpa(sample / "lm.arpa.gz")
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose([ours[ngram] for ngram in theirs], list(theirs.values()), atol=1e-5)


def test_kenlm_gives_both_models_one_perplexity(system, sample):
    kenlm = pytest.importorskip("kenlm")
    sentences = (sample / "dev.fr").read_text("utf-8").splitlines()
    ours, theirs = (kenlm.Model(str(folder / "lm.arpa.gz")) for folder in (system, sample))
    assert sum(map(ours.score, sentences)) == pytest.approx(sum(map(theirs.score, sentences)))


def test_ini_is_the_trainers_but_for_absolute_paths(system, sample):
    ours, theirs = MosesIni.read(system / "moses.ini"), MosesIni.read(sample / "moses.ini")
    relative = [line.replace(f"={system.resolve()}/", "=") for line in ours.lines]
    assert relative != list(ours.lines)
    assert list(filter(None, relative)) == list(filter(None, theirs.lines))


def test_moses_translates_as_with_its_own_models(system, sample):
    text = "".join((sample / "dev.en").read_text("utf-8").splitlines(keepends=True)[:25])
    expected = (sample / "dev.best").read_text("utf-8").splitlines()[:25]
    translations = decode("built-sample", system, text)
    assert sacrebleu.corpus_bleu(translations, [expected], tokenize="none").score > 99


def test_moses_loads_a_system_of_awkward_words():
    source = "a|b ||| [x]\n<s> c\u00a0d e\rf\n"
    target = "A|B ||| [X]\n</s> C\u00a0D E\rF\n"
    build("--order", 6, source=source, target=target, links="0-0 1-1 2-2\n" * 2)
    escaped = "a&#124;b &#124;&#124;&#124; &#91;x&#93;\n&lt;s&gt; c\u00a0d e\rf\n"
    assert decode("built-awkward-words", Path("system"), escaped) == [
        "A&#124;B &#124;&#124;&#124; &#91;X&#93;",
        "&lt;/s&gt; C\u00a0D E\rF",
    ]
