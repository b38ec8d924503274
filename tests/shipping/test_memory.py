"""Exact matches, corrections, and what an experiment and an export know of their training pairs."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
import polib
import pytest
import sacrebleu

from moses_bridge.formats.corrections import read_corrections
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.formats.pairs.pair_list import TextPair
from phrase_scorer import InputError, Request, export, load, run_experiment
from phrase_scorer.experiment.steps.keeping import TRAINING_PAIRS, KeepPairs
from phrase_scorer.translators import pair_alignment
from phrase_scorer.translators.memory import Memory, in_order_of_time
from tests.experiment.support import run_stages_in_process, started
from tests.experiment.test_own_text import SMALL
from tests.pairs import sentences
from tests.promises.support import FROZEN, unpack
from tests.shipping.support import lines_of
from tests.support import ROOT, run

WORDS = {"open": "ouvrir", "close": "fermer", "the": "le", "file": "fichier", "now": "maintenant"}
ODD = [("Name:\n", "Nom\u00a0:\t\n", "a"), ("Name:\n", "=Titre", "b"), ("long " * 90, "x", "")]


@pytest.fixture
def ini():
    """A user's own system, with one score, no word links and no lexical table."""
    Path("table").write_text("".join(f"{s} ||| {t} ||| 0.9\n" for s, t in WORDS.items()))
    unigrams = [f"-1\t{word}\n" for word in ("<s>", "</s>", *WORDS.values())] + ["-6\t<unk>\n"]
    arpa = f"\\data\\\nngram 1={len(unigrams)}\n\n\\1-grams:\n{''.join(unigrams)}\n\\end\\\n"
    Path("lm.arpa").write_text(arpa)
    Path("own.ini").write_text(
        "[feature]\nUnknownWordPenalty\nWordPenalty\nDistortion\nKENLM name=LM0 path=lm.arpa\n"
        "PhraseDictionaryMemory name=TM0 num-features=1 path=table\n[weight]\n"
        "UnknownWordPenalty0= 1\nWordPenalty0= -1\nDistortion0= 0.3\nLM0= 0.5\nTM0= 0.8\n"
    )
    return "own.ini"


def pair(source, target, context="", date=""):
    return TextPair(source, target, "", 1, context, date)


def one(translator, text, **options):
    [result] = translator.translate_requests([Request(text, **options)])
    assert not result.error
    return result


def test_the_context_decides_and_then_the_time():
    pairs = [pair("a", "new", "x", "2024"), pair("a", "old", "x", "2020"), pair("a", "y", "y")]
    memory = Memory(given=in_order_of_time([*pairs, pair("a ", "spaced", "y", "2019")]))
    assert [memory.find("a", context) for context in ("x", "y", "z", "")] == ["new", "y", "y", "y"]
    assert [memory.find(text, "y") for text in ("a ", "\ta\n", "A")] == ["spaced", "\ty\n", None]


def test_a_correction_beats_other_pairs_but_not_their_plural_forms():
    forms = [pair("files", "pliki", "|file[1]"), pair("files", "plików", "|file[2]")]
    memory = Memory([pair("a", "trained", "x"), pair("b", "trained"), *forms], [pair("b", "given")])
    assert memory.find("b") == "given"
    for source in ("a", "b", "files"):
        memory.learn(source, "corrected")
    assert {memory.find("a", "x"), memory.find("b"), memory.find("files")} == {"corrected"}
    assert memory.find("files", "other|file[1]") == "pliki"


def test_the_command_takes_memories_and_never_writes_over_one(ini):
    Path("a.tsv").write_text("open the file\tA\nnow\tA\n")
    Path("b.csv").write_text("now,B\n")
    command = ["hybrid-mt", "translate", "--model", ini, "--memory", "a.tsv", "--memory", "b.csv"]
    assert run(*command, stdin="open the file\nnow\nclose\n").stdout == "A\nB\nfermer\n"
    assert "also an input" in run(*command, "-o", "b.csv", stdin="now\n", status=2).stderr


@pytest.mark.parametrize("language", ["de", "pl", "ja"])
def test_every_string_of_a_real_catalogue_comes_back(ini, shared, language):
    path = min((shared / "catalogues" / "web" / language).rglob("*.po"))
    entries = [e for e in polib.pofile(str(path)).translated_entries() if not e.msgid_plural]
    requests = [Request(entry.msgid, context=entry.msgctxt or "") for entry in entries]
    results = load(ini, memory=path).translate_requests(requests)
    assert entries and [result.text for result in results] == [entry.msgstr for entry in entries]


def test_a_new_word_is_learned_without_a_lexical_table_and_read_again(ini):
    translator = load(ini, corrections="c.tsv")
    translator.learn("open the drawer now", "ouvrir le tiroir maintenant")
    for loaded in (translator, load(ini, corrections="c.tsv")):
        assert one(loaded, "open the drawer now").proposed_by == ["the memory"]
        result = one(loaded, "close the drawer")
        assert result.text == "fermer le tiroir" and (2, 2) in result.alignment
    assert load(ini).translate(["close the drawer"]) == ["fermer le drawer"]


def test_a_replaced_word_is_used_until_it_is_corrected_back_or_a_term_objects(ini):
    translator = load(ini)
    translator.learn("open the file", "ouvrir le dossier")
    assert translator.translate(["close file now"]) == ["fermer dossier maintenant"]
    for text, wanted in (("close file", "fermer lime"), ("open the file", "ouvrir le lime")):
        assert one(translator, text, terms={"file": "lime"}).text == wanted
    translator.learn("the file", "le fichier")
    assert translator.translate(["close file now"]) == ["fermer fichier maintenant"]


def test_a_word_among_other_changes_must_be_replaced_twice(ini):
    translator = load(ini)
    translator.learn("open the file", "lancer le dossier")
    assert translator.translate(["close file"]) == ["fermer fichier"]
    translator.learn("now the file", "vite le dossier")
    assert translator.translate(["close file"]) == ["fermer dossier"]


def test_a_second_correction_of_a_sentence_undoes_the_first(ini):
    translator = load(ini)
    for target in ("ouvrir le tirior", "ouvrir le tiroir"):
        translator.learn("open the drawer", target)
    [candidates] = translator.candidates(["close drawer"], 20)
    assert {word for c in candidates for word in c.text.split()} == {"fermer", "tiroir"}


def test_given_links_are_used_and_kept(ini):
    load(ini, corrections="c.csv").learn("red door", "porte rouge", alignment=[(0, 1), (1, 0)])
    assert load(ini, corrections="c.csv").translate(["open door"]) == ["ouvrir porte"]


@pytest.mark.parametrize(
    ("target", "links"), [(" ", []), ("\udce9", []), ("x" * 100_001, []), ("x", [(0, -1)])]
)
def test_a_bad_correction_changes_nothing(ini, target, links):
    translator = load(ini, corrections="c.tsv")
    with pytest.raises(InputError):
        translator.learn("now", target, alignment=links)
    assert translator.translate(["now"]) == ["maintenant"] and not Path("c.tsv").exists()


def test_threads_learn_and_translate_at_once(ini):
    translator = load(ini, corrections="c.tsv")

    def work(number):
        translator.learn(f"open the w{number}", f"ouvrir le m{number}")
        return translator.translate([f"close w{number}"])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [f"fermer m{number}" for number in range(12)]
    assert len(lines_of("c.tsv")) == 13


@pytest.mark.parametrize("system", ["rescored", "hybrid"])
def test_reranking_keeps_what_was_learned(released, system):
    translator = load(released, system)
    translator.learn("zebra", "zèbre")
    translator.learn("file", "classeur")
    assert {"zèbre", "classeur"} <= set(translator.translate(["zebra file"])[0].split())


def test_a_network_gets_the_exact_match():
    translator = load(FROZEN / "models-1" / "rnnsearch")
    translator.learn("the file", "le classeur")
    assert translator.translate(["the file"]) == ["le classeur"]


def test_learning_from_real_pairs_helps_with_other_sentences(sample):
    translator = load(sample / "moses.ini")
    sources, references = lines_of(sample / "test.en")[:120], [lines_of(sample / "test.fr")[:120]]
    before = sacrebleu.corpus_chrf(translator.translate(sources), references).score
    for source, target in zip(sources, references[0], strict=True):
        translator.learn(f"{source} !", f"{target} !")  # so that none is an exact match
    assert sacrebleu.corpus_chrf(translator.translate(sources), references).score > before + 15


def test_the_aligner_sums_over_all_paths_as_brute_force_does():
    likeness = np.random.default_rng(1).uniform(0, 1e-3, (3, 4))
    start, jumps = pair_alignment._transitions(3)
    expected = np.zeros((4, 4))  # the last row is for no link
    for first, path in product(range(3), product(range(4), repeat=4)):
        weight, state = start[first] * (path[0] in (first, 3)), first
        for word, link in enumerate(path):
            if link == 3:
                weight *= pair_alignment._NULL
            else:
                weight *= (jumps[state, link] if word else 1) * likeness[link, word]
                state = link
        expected[path, range(4)] += weight
    found = pair_alignment._posteriors(likeness)
    assert found == pytest.approx((expected / expected.sum(axis=0))[:3])


def experiment():
    settings = SMALL | {"models": SMALL["models"] | {"right-to-left": False, "cslm": False}}
    settings["hybrid"] = {"beam": 1, "features": ["lm:extra.arpa"]}
    settings["tuning"] = {"rounds": 1, "nbest": 2}
    options = {"source_lang": "en", "target_lang": "fr", "preset": "demo", "set": settings}
    with pytest.MonkeyPatch.context() as patch:
        run_stages_in_process(patch)
        return run_experiment("out", train=["train.po", "c.tsv"], raw=True, **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """An experiment on a catalogue and a file of corrections, with its dev and test split off."""
    with chdir(folder := tmp_path_factory.mktemp("trained")):
        catalogue = polib.POFile()
        for source, target in dict(sentences()).items():
            catalogue.append(polib.POEntry(msgid=source, msgstr=target))
        catalogue.save("train.po")
        memory = Memory(corrections=Path("c.tsv"))
        for triple in ODD:
            memory.learn(*triple)
        shutil.copy(ROOT / "tests/faults/lm/order7.arpa", "extra.arpa")
        experiment()
    return folder


def knows_its_pairs(translator):
    triples = [*((source, target, "") for source, target in dict(sentences()).items()), *ODD]
    results = translator.translate_requests(Request(s, context=c) for s, _, c in triples)
    return [(r.text, r.proposed_by) for r in results] == [
        (t, ["the memory"]) for _, t, _ in triples
    ]


def test_an_experiment_knows_its_pairs_but_scores_without_them(trained):
    assert knows_its_pairs(load(trained / "out", "smt"))
    typed = lines_of(trained / "out/stages/text.test-test/original.txt")
    alone = load(trained / "out", "rnnsearch", with_training_pairs=False).translate(typed)
    assert alone == lines_of(trained / "out/outputs/rnnsearch.test.txt")
    assert alone != load(trained / "out", "rnnsearch").translate(typed)


def test_an_export_holds_the_pairs_only_if_asked(trained):
    export(trained / "out", "plain", system="rnnsearch")
    export(trained / "out", "whole", system="rnnsearch", with_training_pairs=True)
    assert not list(Path("plain").glob("*pairs*")) and not knows_its_pairs(load("plain"))
    assert knows_its_pairs(load("whole"))
    assert "whole training pairs" in Path("whole/README.txt").read_text()


def test_an_experiment_without_its_pairs_gains_them_and_redoes_nothing(trained):
    with chdir(trained):
        shutil.rmtree("out/stages/pairs")
        Path("out/stages/pairs.json").unlink()
        assert not knows_its_pairs(load("out", "smt"))
        assert started(experiment) == {"pairs"}


def test_a_feature_file_that_was_edited_after_tuning_is_refused(trained):
    original, output = (trained / "extra.arpa").read_text(), Path("shipped").absolute()
    with chdir(trained):
        load("out", "hybrid")
        Path("extra.arpa").write_text(original + "\n")
        try:
            with pytest.raises(InputError, match=r"extra\.arpa.*changed after tuning"):
                export("out", output, system="hybrid")
        finally:
            Path("extra.arpa").write_text(original)
    assert not output.exists()


@pytest.mark.parametrize(("commonest_wins", "wanted"), [(True, "common"), (False, "rare")])
def test_of_spellings_the_commonest_wins(commonest_wins, wanted):
    Path("words.tsv").write_text("old\tcommon\nold\tcommon\nold\trare\n")
    files = PairFiles.find(["words.tsv"], [])
    KeepPairs(files, [], "utf-8", 1000, None, commonest_wins).run(Path(), "cpu")
    kept = read_corrections(Path(TRAINING_PAIRS))
    assert Memory(correction for _, correction in kept).find("old") == wanted


def test_an_export_of_the_third_format_keeps_its_pairs():
    unpack("export-3")
    translator = load("shipped", corrections="corrections.csv")
    assert [one(translator, s, context=c).text for s, _, c in ODD] == [t for _, t, _ in ODD]
    assert translator.translate(["=1\t'a"]) == ['"b"\r\n']


def test_odd_corrections_harm_no_later_sentence_or_load(sample):
    translator = load(sample / "moses.ini", corrections="corrections.tsv")
    translator.learn("open the file", "\x01")
    translator.learn("the page", "la page", alignment=zip([0, 1], [0, 1], strict=True))
    translator.learn("the page ", "cette page", alignment=[[0, 0]])
    with pytest.raises(TypeError):
        translator.learn("save", "garder", alignment=[(0.0, 0.0)])
    with pytest.raises(InputError, match="at most"):
        translator.learn("save", "garder", alignment=[(0, 0)] * 40_000)
    again = load(sample / "moses.ini", corrections="corrections.tsv")
    corrected, other = again.translate(["the page", "open the image"])
    assert corrected == "cette page" and "image" in other
