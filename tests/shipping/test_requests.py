"""Requests and translations: what applies to one sentence stays with that sentence."""

import subprocess
import sys
from pathlib import Path

import pytest

from phrase_scorer import InputError, Request, load, translate
from tests.promises.support import FROZEN
from tests.shipping.support import lines_of, outputs, sources
from tests.support import ROOT, run

MODELS = FROZEN / "models-1"


def test_a_bad_request_gets_its_error_and_the_others_their_translations(released):
    first, second = sources(released)[:2]
    bad = ["a ||| b", "a\n||| b", "a " * 1001]
    requests = [*map(Request, [first, *bad, second]), Request(first, alternatives=-1)]
    results = load(released, "hybrid").translate_requests(requests)
    assert [results[0].text, results[4].text] == outputs(released, "hybrid")[:2]
    assert [result.error and result.error.line for result in results] == [None, 2, 3, 4, None, 6]
    assert results[1].text == "" and results[1].alignment == []


def test_the_alignment_is_the_one_that_the_decoder_prints(sample):
    text = lines_of(sample / "dev.en")[:20]
    ini, stdin = sample / "moses.ini", "\n".join(text)
    printed = run("hybrid-decoder", "-f", ini, "-print-alignment-info", stdin=stdin).stdout
    expected = [line.strip() for line in printed.splitlines()]
    results = load(ini).translate_requests(map(Request, text))
    links = [" ".join(f"{i}-{j}" for i, j in result.alignment) for result in results]
    assert [f"{r.text} ||| {own}" for r, own in zip(results, links, strict=True)] == expected
    by_command = run("hybrid-mt", "translate", "--model", ini, "--alignments", stdin=stdin).stdout
    assert by_command.splitlines() == expected


@pytest.mark.parametrize("system", ["rescored", "neural", "hybrid"])
def test_the_alignment_comes_through_reranking_and_lies_within_the_tokens(released, system):
    results = load(released, system).translate_requests(map(Request, sources(released)[:3]))
    for result in results:
        assert " ".join(result.target_tokens) == result.text and result.proposed_by
        sources_, targets = zip(*result.alignment, strict=True)
        assert max(sources_) < len(result.source_tokens)
        assert max(targets) < len(result.target_tokens)


def test_terms_alternatives_and_explanations_belong_to_their_own_request(released):
    Path("terms.tsv").write_text("file\tGLOSSARY\n")
    translator, text = load(released, "hybrid", glossary="terms.tsv"), "the file zzz"
    plain, with_term, listed, explained, again = translator.translate_requests(
        [
            Request(text),
            Request(text, terms={"file": "OWN", "the": "THE"}),
            Request(text, alternatives=2),
            Request(text, explain=True),
            Request(text),
        ]
    )
    assert plain == again and "GLOSSARY" in plain.text
    assert not plain.alternatives and not plain.explanation
    assert {"OWN", "THE"} <= set(with_term.target_tokens) and "GLOSSARY" not in with_term.text
    assert listed.alternatives == translator.candidates([text], 2)[0]
    assert listed.alternatives[0].text == plain.text
    assert f"winner       {plain.text}\n" in explained.explanation
    assert plain.unknown_words == listed.unknown_words and "zzz" in plain.unknown_words


def test_a_network_refuses_the_request_that_has_terms():
    plain, with_term = load(MODELS / "cho").translate_requests(
        [Request("a"), Request("a", terms={"a": "b"})]
    )
    assert plain.error is None and "cannot promise" in str(with_term.error)


def test_load_takes_an_ensemble_and_the_search_options_of_the_command(shipped):
    members, text = [MODELS / "rnnsearch", MODELS / "transformer"], lines_of(MODELS / "source.txt")
    translate(members, MODELS / "source.txt", "out", beam=2, length_penalty=0.0)
    assert load(members, beam=2, length_penalty=0.0).translate(text) == lines_of("out")
    assert len(load(members[0], beam=1).candidates(text[:1])[0]) == 1
    for option in ({"beam": 2}, {"sample": True}):
        with pytest.raises(InputError, match=f"--{next(iter(option))} is for neural models"):
            load(shipped, **option)


def test_a_phrase_based_translator_does_without_torch(released):
    run("hybrid-mt", "export", released, "--system", "smt", "-o", "smt")
    program = (
        "import sys, phrase_scorer as p\n"
        "for path in sys.argv[1:]: assert p.load(path, 'smt').translate(['the file'])[0]\n"
        "print('torch' in sys.modules)"
    )
    paths = [released, Path("smt").absolute(), Path("smt/moses.ini").absolute()]
    assert subprocess.check_output([sys.executable, "-c", program, *paths], cwd=ROOT) == b"False\n"
