import json
import unicodedata
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.significance import PairedTest

import phrase_scorer
from moses_bridge.core.errors import InputError
from moses_bridge.core.words import unescape
from tests.support import ROOT, run
from tests.training.commands import small

FAULTS = ROOT / "tests" / "faults"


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
    assert bleu_of(*arguments, "--lowercase") == pytest.approx(theirs.score)
    assert "--tokenize 13a" in run("hybrid-mt", "evaluate", *arguments, "--tokenize=none").stderr


@pytest.mark.parametrize(
    ("output", "reference", "settings"),
    [
        ("The cat sat, and it slept.", "The cat sat, and then it slept.", {}),
        ("the cat sat , mr. li said .", "the cat sat , mr. li says .", {"tokenize": "none"}),
        ("where is l&apos; eau mr. li", "where is l&apos; eau now", {"tokenize": "none"}),
        ("我们明天早上去买菜。", "我们明天早上去市场买菜。", {"trg_lang": "zh"}),
        ("今日は雨が降っています。", "今日は雪が降っていますね。", {"tokenize": "char"}),
    ],
)
def test_the_default_tokeniser_suits_the_text(output, reference, settings):
    write("output", [output])
    write("ref", [reference])
    metric = BLEU(**settings)
    theirs = metric.corpus_score([output], [[reference]])
    result = evaluate("output", "--ref", "ref", "--metric", "bleu")
    assert result["systems"][0]["scores"]["BLEU"]["score"] == pytest.approx(theirs.score)
    assert result["signatures"]["BLEU"] == metric.get_signature().format()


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


@pytest.mark.parametrize("order", [("ref1", "ref2"), ("ref2", "ref1")])
def test_a_blank_reference_is_missing_not_empty(order):
    folder = FAULTS / "references"
    references = [f"--ref={folder / name}" for name in order]
    result = evaluate(folder / "hyp", *references, "--nbest", folder / "list.nbest")
    scores = [{k: v["score"] for k, v in each["scores"].items()} for each in result["systems"]]
    chrf = CHRF().corpus_score(lines(folder / "hyp"), [lines(folder / "ref1")]).score
    expected = pytest.approx({"BLEU": 54.88, "chrF2": chrf, "TER": 37.5}, abs=0.005)
    assert scores == [expected, expected, pytest.approx({"BLEU": 100, "chrF2": 100, "TER": 0})]
    assert "nrefs:var" in result["signatures"]["BLEU"]


def test_a_file_of_blank_references_changes_no_test_or_subset():
    write("ref", ["a b c d e", "f g h i", "j k l m"])
    write("blank", ["", " ", "\t"])
    write("output", ["a b c d e", "f", "j k"])
    write("base", ["a b c d", "f g h i", "j"])

    def systems(*references):
        options = {"source": "ref", "train_source": "output", "samples": 50}
        return phrase_scorer.evaluate("output", references, baseline="base", **options).systems

    assert systems("blank", "ref") == systems("ref")


def test_a_sentence_without_any_reference_counts_as_in_sacrebleu(caplog):
    write("output", output := ["a b c d", "e f"])
    write("ref", reference := ["a b c d", ""])
    scores = phrase_scorer.evaluate("output", "ref").systems[0].scores
    assert scores["BLEU"].score == pytest.approx(BLEU().corpus_score(output, [reference]).score)
    assert "ref: 1 sentence(s) have only blank references, first on line 2" in caplog.text
    write("ref", ["", ""])
    with pytest.raises(InputError, match="ref: every reference is blank"):
        phrase_scorer.evaluate("output", "ref")


@pytest.mark.parametrize(
    ("text", "is_unspaced"),
    [
        (lines(FAULTS / "scripts/unspaced.ja"), True),
        (["我们明天早上去市场买菜。", "他在2024年买了 iPhone 手机。"], True),
        (["วันนี้ฝนตกหนักมาก ฉันจึงอยู่บ้านทั้งวัน"], True),
        (["今日 は 雨 が 降っ て い ます 。"], False),
        (["วันนี้ ฝน ตก หนัก มาก"], False),
        (["the sign at the station says 東京駅八重洲中央口 in large letters"], False),
    ],
)
def test_text_without_spaces_brings_advice_that_works(text, is_unspaced, caplog):
    write("text", text)
    for tokenize in ("none", "13a", "char"):
        caplog.clear()
        result = phrase_scorer.evaluate("text", "text", metric="bleu", tokenize=tokenize)
        assert ("--tokenize char" in caplog.text) == (is_unspaced and tokenize != "char")
    assert result.systems[0].scores["BLEU"].score == pytest.approx(100)


@pytest.mark.parametrize(
    ("words", "count", "cause"),
    [(999, 1, "line 1 has 999 words, over TER's limit of 200"), (150, 34, "5,100 in all")],
)
@pytest.mark.parametrize("files", [("long", "--ref=short"), ("short", "--ref=long")])
def test_ter_is_left_out_for_long_lines(words, count, cause, files):
    write("long", [" ".join(f"w{n}" for n in range(words))] * count)
    write("short", ["w0 w1 w2 w3"] * count)
    result = run("hybrid-mt", "evaluate", *files)
    assert result.stdout.split("\n")[0].split() == ["System", "BLEU", "chrF2"]
    assert cause in result.stderr
    assert cause in run("hybrid-mt", "evaluate", *files, "--metric=ter", status=2).stderr


def test_the_limit_of_ter_can_be_raised():
    write("ref", [" ".join(f"w{n}" for n in range(250))])
    write("output", [" ".join(f"w{n}" for n in range(245))])
    result = evaluate("output", "--ref=ref", "--max-ter-words=250")
    assert result["systems"][0]["scores"]["TER"]["score"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"samples": 10**9}, "--samples must be from 1 to 100,000"),
        ({"samples": 0}, "--samples must be from 1"),
        ({"length_step": 0}, "--length-step must be from 1"),
        ({"seed": -1}, "--seed must be from 0"),
        ({"metric": "meteor"}, "unknown metric"),
    ],
)
def test_settings_are_checked_before_any_file_is_read(keywords, message):
    with pytest.raises(InputError, match=message):
        phrase_scorer.evaluate("absent", "absent", **keywords)


def test_a_raw_models_words_are_looked_up_after_its_preprocessing():
    write("en", ["The man sees Anna.", "Anna sees the man, too."] * 3)
    write("fr", ["L'homme voit Anna.", "Anna voit l'homme, aussi."] * 3)
    options = ["--raw", "--source-lang=en", "--target-lang=fr", "--epochs=1", "--shortlist=100"]
    run("hybrid-mt", "train", *small("cho", 4), "--source=en", "--target=fr", "-o", "m", *options)
    write("source", ["Anna sees the man.", "Anna sees the dog.", "Anna sees Anna, too."])
    write("ref", ["Anna voit l'homme.", "Anna voit le chien.", "Anna voit Anna, aussi."])
    result = evaluate("ref", "--ref=ref", "--source=source", "--model=m", "--tokenize=13a")
    assert result["subsets"]["no unknown words"] == 2
