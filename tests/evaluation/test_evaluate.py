import json
import unicodedata
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.significance import PairedTest

from moses_bridge.core.words import unescape
from tests.support import run


def lines(path):
    return Path(path).read_text().splitlines()


def write(name, texts):
    Path(name).write_text("".join(f"{text}\n" for text in texts))


def evaluate(*arguments, **keywords):
    return json.loads(run("hybrid-mt", "evaluate", "--json", *arguments, **keywords).stdout)


def bleu_of(*arguments):
    return evaluate("--metric", "bleu", *arguments)["systems"][0]["scores"]["BLEU"]["score"]


def test_scores_and_signatures_are_sacrebleus(sample):
    result = evaluate("--ref", sample / "dev.fr", stdin=(sample / "dev.best").read_bytes())
    for name, metric in {"BLEU": BLEU(tokenize="none"), "chrF2": CHRF(), "TER": TER()}.items():
        theirs = metric.corpus_score(lines(sample / "dev.best"), [lines(sample / "dev.fr")])
        assert result["systems"][0]["scores"][name]["score"] == pytest.approx(theirs.score)
        assert result["signatures"][name] == metric.get_signature().format()


def test_raw_text_with_two_references():
    texts = {
        "output": ["The cat, it sat on the mat.", "", "Dogs bark loudly at night!"] * 4,
        "first": ["the cat sat on the mat.", "Nothing.", "Dogs bark at night!"] * 4,
        "second": ["A cat, it sat on a mat.", "No.", "dogs bark loudly by night."] * 4,
    }
    for name, text in texts.items():
        write(name, text)
    theirs = BLEU(lowercase=True).corpus_score(texts["output"], [texts["first"], texts["second"]])
    arguments = ("output", "--ref", "first", "--ref", "second")
    assert bleu_of(*arguments, "--tokenize", "13a", "--lowercase") == pytest.approx(theirs.score)
    assert "give --tokenize 13a" in run("hybrid-mt", "evaluate", *arguments).stderr


def test_the_bootstrap_is_sacrebleus_but_finds_no_difference_between_equals(sample):
    base, reference = lines(sample / "dev.best"), lines(sample / "dev.fr")
    write("better", better := reference[:2] + base[2:])
    baseline = sample / "dev.best"
    arguments = ["--ref", sample / "dev.fr", "--metric", "bleu", "--samples", 300, "--seed", 12345]
    systems = evaluate("better", baseline, "--baseline", baseline, *arguments)["systems"]
    metrics = {"BLEU": BLEU(tokenize="none", references=[reference])}
    _, theirs = PairedTest([("a", base), ("b", better)], metrics, None, "bs", 300)()
    ours = [system["scores"]["BLEU"] for system in systems]
    assert ours[1]["p_value"] == pytest.approx(theirs["BLEU"][1].p_value)
    assert ours[1]["margin"] == pytest.approx(theirs["BLEU"][1].ci, abs=1e-3)
    assert (ours[0]["p_value"], ours[2]["p_value"]) == (None, 1)


def test_subsets_equal_scoring_those_lines_alone(sample):
    arguments = ["--source", sample / "dev.en", "--train-source", sample / "train.en"]
    result = evaluate(sample / "dev.best", "--ref", sample / "dev.fr", "--metric=bleu", *arguments)
    known = set((sample / "train.en").read_text().split())
    rows = list(zip(*(lines(sample / f"dev.{end}") for end in ("en", "best", "fr")), strict=True))
    for name, belongs in {
        "1-10 words": lambda words: len(words) <= 10,
        "11-20 words": lambda words: 10 < len(words) <= 20,
        "no unknown words": known.issuperset,
    }.items():
        _, outputs, references = zip(*(r for r in rows if belongs(r[0].split())), strict=True)
        theirs = BLEU(tokenize="none").corpus_score(outputs, [references])
        assert result["subsets"][name] == len(outputs)
        assert result["systems"][0]["subsets"][name] == pytest.approx(theirs.score)


def test_a_lists_oracle_in_a_table():
    write("ref", ["a b c d e", "f g h i"])
    texts = [(0, "a b c d x"), (0, "a b c d e"), (1, "f g h i"), (1, "f")]
    write("list", (f"{number} ||| {text} ||| F= 0 ||| 0" for number, text in texts))
    table = run("hybrid-mt", "evaluate", "--nbest", "list", "--ref", "ref").stdout.splitlines()
    assert table[0].split() == ["System", "BLEU", "chrF2", "TER"]
    assert table[1].split()[2] == f"{100 * (8 / 9 * 6 / 7 * 4 / 5 * 2 / 3) ** 0.25:.2f}"
    assert table[2].split() == ["list", "(oracle)", "100.00", "100.00", "0.00"]


def test_spelling_variants_score_like_the_clean_files(sample):
    text = unicodedata.normalize("NFD", unescape((sample / "dev.fr").read_text()))
    Path("ref").write_bytes(text.replace("\n", " \r\n").encode("utf-16"))
    clean = bleu_of(sample / "dev.best", "--ref", sample / "dev.fr")
    assert bleu_of(sample / "dev.best", "--ref", "ref") == pytest.approx(clean)


def test_a_no_break_space_is_part_of_a_word():
    write("output", ["a b c d e f"])
    write("ref", ["a b c d e\xa0f"])
    assert bleu_of("output", "--ref", "ref") == pytest.approx(100 * (24 / 360) ** 0.25)


def test_a_truncated_output_is_refused(sample):
    write("output", lines(sample / "dev.best")[:-1])
    result = run("hybrid-mt", "evaluate", "output", "--ref", sample / "dev.fr", status=2)
    assert "output: 249 lines, but" in result.stderr
    assert "dev.fr has 250" in result.stderr
