"""Pretrained models. These tests share one file, so that one process imports Transformers."""

import json
import logging
import pickle
import shutil
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers

import phrase_scorer
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.io.writing import write_lines
from phrase_scorer import InputError
from phrase_scorer.experiment.settings import read_settings
from phrase_scorer.pretrained import fetching
from phrase_scorer.pretrained.copies import write_copy
from phrase_scorer.pretrained.pretrained_model import load_text
from phrase_scorer.training.training_folder import read_curve
from tests.decoding.small_system import copy_system
from tests.experiment.support import run_stages_in_process
from tests.experiment.test_own_text import SMALL
from tests.pairs import sentences, write_tsv
from tests.pretended_gpu import pretended_gpu
from tests.pretrained.tiny import FAMILIES, plain_gradients, plain_scores, write_model
from tests.promises.support import contents, unpack
from tests.report.pages import Page
from tests.support import ROOT, SAMPLE, run
from tests.training.commands import small_settings

T5_SMALL = "hf:google-t5/t5-small"
LANGUAGES = {"source_lang": "en", "target_lang": "fr"}
FLAGS = ["--source-lang", "en", "--target-lang", "fr"]
# Each pair as a system's tokens, and as natural text.
PAIRS = [
    ("the file , please .", "le fichier , merci .", "The file, please.", "Le fichier, merci."),
    ("the file , please .", "le fichier d&apos; or", "The file, please.", "Le fichier d'or"),
    ("the file , please .", "le fichier", "The file, please.", "Le fichier"),
    ("don &apos;t go", "l ' eau ?", "Don't go", "L'eau ?"),
    ("Is it Anna's?", "Oui, c'est à elle.", "Is it Anna's?", "Oui, c'est à elle."),
    ("a", "", "A", ""),
]
TOKENS = [(tuple(source.split()), tuple(target.split())) for source, target, *_ in PAIRS]
NATURAL = [pair[2:] for pair in PAIRS]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    root = tmp_path_factory.mktemp("tiny")

    @cache
    def folder(family):
        write_model(family, root / family)
        return root / family

    return folder


def lines_of(path):
    return Path(path).read_text().splitlines()


def edit_json(file, **changes):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | changes))


@pytest.mark.parametrize("family", FAMILIES)
def test_scores_equal_those_of_plain_transformers(tiny, family):
    scorer = phrase_scorer.load_scorer(f"hf:{tiny(family)}", **LANGUAGES)
    expected = pytest.approx(plain_scores(tiny(family), family, NATURAL), abs=1e-3)
    assert scorer.score(TOKENS)[:, 0] == expected
    by_word = scorer.word_scores(TOKENS)
    assert list(map(sum, by_word)) == expected
    assert list(map(len, by_word)) == [len(target) + 1 for _, target in TOKENS]
    assert scorer.score([]).shape == (0, 1)


@pytest.mark.parametrize("family", FAMILIES[:5])
def test_a_beam_of_one_is_the_greedy_search_of_transformers(tiny, family, monkeypatch):
    monkeypatch.setattr(  # or a random model's bare punctuation gives way to the source
        "moses_bridge.text.text_pipeline.TextPipeline.plain_translation",
        lambda _, words, source: " ".join(words),
    )
    codes = {"m2m100": ("en", "__fr__"), "nllb": ("eng_Latn", "fra_Latn")}.get(family)
    options = {"src_lang": codes[0]} if codes else {}
    tokeniser = transformers.AutoTokenizer.from_pretrained(tiny(family), **options)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny(family))
    prompt = {"t5": "translate English to French: ", "marian-many": ">>fra<< "}.get(family, "")
    inputs = tokeniser(prompt + "A cat.", return_tensors="pt")
    opening = [model.config.decoder_start_token_id]
    opening += [tokeniser.convert_tokens_to_ids(codes[1])] if codes else []
    found = model.generate(
        **inputs,
        decoder_input_ids=torch.tensor([opening]),
        min_new_tokens=1,
        max_new_tokens=3 * inputs.input_ids.shape[1] + 5,
        suppress_tokens=[n for n in tokeniser.all_special_ids if n != tokeniser.eos_token_id],
        forced_eos_token_id=None,
    )
    expected = tokeniser.decode(found[0, len(opening) :], skip_special_tokens=True)
    command = ["translate", "--model", f"hf:{tiny(family)}", *FLAGS, "--beam", 1]
    first, second = run("hybrid-mt", *command, stdin="a cat .\n\n").stdout.splitlines()
    assert (first.split(), second) == (expected.split(), "")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_pretended_gpu_scores_and_searches_as_the_cpu_does(tiny, family):
    def results(device):
        model, options = f"hf:{tiny(family)},en,fr", {"device": device, "nbest": 2, "beam": 2}
        scores = phrase_scorer.load_scorer(model, device=device).score(TOKENS)[:, 0].tolist()
        texts = []
        for sample in (False, True) if family in FAMILIES[:5] else ():
            phrase_scorer.translate(model, "source", "out", sample=sample, **options)
            texts += [entry.hypothesis.words for entry in read_nbest("out")]
        return scores, texts

    write_lines("source", ["a", "le"])
    scores, texts = results("cpu")
    with pretended_gpu():
        assert results("cuda") == (pytest.approx(scores, abs=1e-3), texts)


def test_the_real_t5_small_scores_translates_and_writes_a_systems_tokens():
    scorer = phrase_scorer.load_scorer(T5_SMALL, **LANGUAGES)
    expected = plain_scores(T5_SMALL.removeprefix("hf:"), "t5", NATURAL)
    assert scorer.score(TOKENS)[:, 0] == pytest.approx(expected, abs=1e-3)
    source = ("the", "cat", "sleeps", ".")
    [words] = scorer.word_scores([(source, ("le", "camion", "dort", "."))])
    assert min(words) == words[1]
    unknown = scorer.unknown_counter("Unknown0").score([(source, ("le", "猫")), TOKENS[0]])
    assert unknown.tolist() == [[-1], [0]]
    translator = phrase_scorer.load(T5_SMALL, **LANGUAGES)
    assert translator.translate(["The man is here."]) == ["L'homme est ici."]
    command = ["translate", "--model", f"{T5_SMALL},en,fr", "--like", SAMPLE / "train.fr"]
    result = run("hybrid-mt", *command, stdin="the man is here .\n")
    assert result.stdout == "l&apos; homme est ici .\n"


def test_the_real_t5_small_loses_no_sentence_placeholder_or_tag():
    translator = phrase_scorer.load(T5_SMALL, beam=2, **LANGUAGES)
    paragraph, *sentences = translator.translate(lines_of(ROOT / "tests/faults/text/sentences.en"))
    assert paragraph == " ".join(sentences)
    texts = ["You have {count} messages.", "I like it 🙂", "***", "The <b>red</b> car is here."]
    counted, smiling, stars, tagged = translator.translate(texts)
    assert (counted, stars) == ("Vous avez {count} messages.", "***")
    assert smiling.count("🙂") == 1 and "voiture <b>rouge</b>" in tagged


def test_lists_tables_and_texts_get_the_same_scores(tiny):
    model, pairs = f"hf:{tiny('marian')}", PAIRS[:3]
    expected = pytest.approx(plain_scores(tiny("marian"), "marian", NATURAL[:3]), abs=1e-3)
    write_lines("source", [source for source, *_ in pairs])
    write_lines("target", [target for _, target, *_ in pairs])
    write_lines("list", [f"0 ||| {target} ||| LM0= -1 ||| -1" for _, target, *_ in pairs])
    write_lines("table", [f"{source} ||| {target} ||| 0.5" for source, target, *_ in pairs])
    assert phrase_scorer.score_text(model, source="source", target="target").sentences == expected
    run("rescore-nbest", "list", "--source", "source", "--model", f"Opus0={model}", "-o", "out")
    assert [each.hypothesis.dense[-1] for each in read_nbest("out")] == expected
    run("phrase-score", "table", "--model", model, "--normalize", "-o", "scored")
    per_word = torch.tensor([float(line.split()[-1]) for line in lines_of("scored")]).log()
    assert (per_word * torch.tensor([6, 5, 3])).tolist() == expected
    sent = pickle.dumps(phrase_scorer.load_scorer(model))
    assert len(sent) < 2000
    assert pickle.loads(sent).score(TOKENS[:3])[:, 0] == expected


def test_columns_in_context_favour_the_phrases_of_the_models_translation():
    targets = ["l&apos; homme", "le type"]
    write_lines("table", [f"the man ||| {target} ||| 0.5" for target in targets])
    write_lines("text", ["the man is here ."])
    write_lines("moses.ini", ["[feature]", "PhraseDictionaryMemory num-features=1 path=table"])
    files = ["--context", "text", "--ini", "moses.ini", "-o", "out"]
    run("phrase-score", "table", "--model", T5_SMALL, *FLAGS, *files)
    rows = (line.split(" ||| ") for line in lines_of("out"))
    scores = {row[1]: float(row[2].split()[1]) for row in rows}
    assert scores[targets[0]] > 2 * scores[targets[1]]


def test_an_export_needs_the_original_no_longer(tiny):
    shutil.copytree(tiny("t5"), "original")
    expected = phrase_scorer.load("hf:original", **LANGUAGES).translate(["A cat."])
    run("hybrid-mt", "export", "hf:original", *FLAGS, "-o", "shipped")
    shutil.rmtree("original")
    assert phrase_scorer.load("shipped").translate(["A cat."]) == expected
    assert "a copy of hf:original" in Path("shipped/README.txt").read_text()


def test_a_users_system_is_joined_with_pretrained_models(tiny):
    copy_system()
    for language in ("en", "fr"):
        write_lines(f"dev.{language}", lines_of(SAMPLE / f"dev.{language}")[4:8])
    models = [f"hf:{tiny('marian')}", f"Gpt0=hf:{tiny('gpt2')}"]
    dev = {"dev_source": "dev.en", "dev_target": "dev.fr"}
    phrase_scorer.export("moses.ini", "out", system="hybrid", model=models, **dev)
    [found] = phrase_scorer.load("out").candidates(["open the file"], size=100)
    assert {"Neural0", "Gpt0"} < found[0].features.keys()
    assert {each.features["OwnFound0"] for each in found} == {(0,), (1,)}
    assert all(each.text == each.text.lower() for each in found)


def test_a_useless_partner_is_a_system_of_its_own_and_leaves_the_hybrid_alone(tiny, monkeypatch):
    run_stages_in_process(monkeypatch)
    write_tsv("pairs.tsv", sentences())
    settings = SMALL | {
        "models": SMALL["models"] | {"right-to-left": False, "cslm": False},
        "held_out": 8,
    }
    options = {**LANGUAGES, "preset": "demo", "set": settings, "train": "pairs.tsv"}
    phrase_scorer.run_experiment("out", raw=True, **options)
    alone = lines_of("out/outputs/hybrid.test.txt")
    models = [f"hf:{tiny('marian')}", f"hf:{tiny('gpt2')}"]
    results = phrase_scorer.run_experiment("out", raw=True, pretrained=models, **options)
    assert lines_of("out/outputs/hybrid.test.txt") == alone
    systems = [name for name in results["dev"]["systems"] if name.startswith(("marian", "gpt2"))]
    assert systems == ["marian", "marian-adapted"]
    assert {"Marian0", "MarianAdapted0"} & results["weights"]["hybrid"].keys() == {"MarianAdapted0"}
    assert results["weights"]["hybrid"]["Gpt20"] == [0]
    assert "hf:marian from a folder" in Page("out/report.html").text
    typed = lines_of("out/stages/text.test-test/original.txt")
    for system in systems:
        translator = phrase_scorer.load(phrase_scorer.export("out", system, system=system))
        assert translator.translate(typed) == lines_of(f"out/outputs/{system}.test.txt")


def test_an_experiment_adapts_unless_it_is_told_not_to(tiny):
    def in_the_hybrid(**changes):
        return read_settings(None, given | changes).networks[-1]

    given = {"train": "pairs.tsv", "pretrained": f"hf:{tiny('t5')}", **LANGUAGES}
    assert in_the_hybrid() == "t5-adapted" and in_the_hybrid(adaptation={"enabled": False}) == "t5"
    with pytest.raises(InputError, match="has no setting 'hidden'"):
        in_the_hybrid(adaptation={"settings": {"hidden": 4}})


@pytest.mark.parametrize("name", ["pretrained-1", "pretrained-2", "pretrained-3", "pretrained-4"])
def test_a_frozen_export_of_a_pretrained_model_translates_as_it_did(name):
    unpack(name)
    expected = json.loads(Path("expected.json").read_text())
    [found] = phrase_scorer.load("shipped").candidates([expected["source"]], 1)[0]
    assert (found.text, found.score) == (expected["text"], pytest.approx(expected["score"], 1e-4))


@pytest.mark.parametrize(
    ("family", "languages", "message"),
    [
        ("marian", ",en,de", "it translates en into fr, not de"),
        ("marian-many", ",en,es", "none of its languages fit 'es'. Give one of: deu, fra."),
        ("m2m100", "", "Give --source-lang and --target-lang"),
        ("nllb", ",en,zh", "several of its languages fit 'zh'. Give one of: zho_Hans, zho_Hant."),
        ("nllb", ",en,sr-Latn", "none of its languages fit 'sr-Latn'. Give one of: srp_Cyrl."),
        ("m2m100", ",en,zh-Hant", "none of its languages fit 'zh-Hant'. Give one of: zh."),
        ("t5-madlad", ",en,fr", "none of its languages fit 'fr'"),
        ("t5", ",en,xx", "does not translate en to xx"),
        ("t5", ",en", "give both languages|no such folder"),
    ],
)
def test_a_language_that_the_model_lacks_is_named(tiny, family, languages, message):
    with pytest.raises(InputError, match=message):
        phrase_scorer.load_scorer(f"hf:{tiny(family)}{languages}")


@pytest.mark.parametrize(
    ("family", "tags"),
    [
        (
            "nllb",
            {"ar": "arb_Arab", "zh-TW": "zho_Hant", "zh-Hans-CN": "zho_Hans", "fa": "pes_Arab"},
        ),
        ("nllb", {"nb": "nob_Latn", "no": "nob_Latn", "sr": "srp_Cyrl", "ko-KR": "kor_Hang"}),
        ("nllb", {"twi": "twi_Latn", "pt-BR": "por_Latn", "fr_FR.UTF-8": "fra_Latn"}),
        ("m2m100", {"nb": "__no__", "pt-BR": "__pt__", "zh-CN": "__zh__", "deu": "__de__"}),
        ("marian-varieties", {"pt-BR": ">>pob<<", "pt-PT": ">>por<<", "pt": ">>por<<"}),
        (
            "marian-varieties",
            {"sr@latin": ">>srp_Latn<<", "sr-RS": ">>srp_Cyrl<<", "nb": ">>nob<<"},
        ),
        ("marian-varieties", {"zh": ">>cmn<<", "zh-CN": ">>cmn_Hans<<", "zh-HK": ">>cmn_Hant<<"}),
        ("t5-madlad", {"zh-Hant": "<2zh_Hant>", "zh-CN": "<2zh>", "nb": "<2no>", "ru": "<2ru>"}),
    ],
)
def test_a_code_finds_the_models_tag_for_its_variety(tiny, family, tags):
    tokeniser = transformers.AutoTokenizer.from_pretrained(tiny(family))
    for code, tag in tags.items():
        text = load_text(f"hf:{tiny(family)},en,{code}").family
        assert tag in tokeniser.convert_ids_to_tokens(
            text.source_ids(["a"])[0] + text.target_opening
        )


@pytest.mark.parametrize("family", ["marian", "nllb"])
def test_punctuation_is_normalised_as_in_the_models_training(tiny, family):
    typed = "It\u2019s “a cat” \u2013 yes…", "C\u2019est «un chat» oui…"
    plain = """It's "a cat" - yes...""", """C'est "un chat" oui..."""
    scorer = phrase_scorer.load_scorer(f"hf:{tiny(family)},en,fr")
    [score] = scorer.score([tuple(tuple(side.split()) for side in typed)])[:, 0]
    assert [score] == pytest.approx(plain_scores(tiny(family), family, [plain]), abs=1e-3)


def test_a_copy_of_the_first_format_keeps_its_punctuation_and_its_tags(tiny):
    write_copy(f"hf:{tiny('marian')}", Path("marian"))
    write_copy(f"hf:{tiny('nllb')},en,sr-Latn", Path("nllb"))
    for folder in ("marian", "nllb"):
        edit_json(f"{folder}/pretrained.json", format=1)
    expected = plain_scores(tiny("marian"), "marian", [("Yes…", "Oui…")])
    scores = phrase_scorer.load_scorer("marian").score([(("Yes…",), ("Oui…",))])[:, 0]
    assert scores == pytest.approx(expected, abs=1e-3)
    cyrillic = load_text(f"hf:{tiny('nllb')},en,srp_Cyrl").family
    assert load_text("nllb").family.target_opening == cyrillic.target_opening


@pytest.mark.parametrize("family", ["marian", "m2m100"])
def test_a_stale_output_layer_gives_way_to_the_embeddings_that_it_is_tied_to(tiny, family):
    shutil.copytree(tiny(family), "stale")
    weights = safetensors.torch.load_file(tiny(family) / "model.safetensors")
    weights["lm_head.weight"] = weights["model.shared.weight"].flip(0)
    safetensors.torch.save_file(weights, "stale/model.safetensors", {"format": "pt"})
    scores = phrase_scorer.load_scorer("hf:stale,en,fr").score(TOKENS)[:, 0]
    assert scores == pytest.approx(plain_scores(tiny(family), family, NATURAL), abs=1e-3)


@pytest.fixture
def pickled_repository(tiny, monkeypatch, request):
    """A made-up cache: `main` has only pickles, and pull request 7 adds safetensors."""
    name = f"made/{request.node.name}"[:60].strip("_")
    folder = Path("cache", f"models--{name.replace('/', '--')}").absolute()
    for reference, commit in (("main", "a" * 40), ("refs/pr/7", "b" * 40)):
        shutil.copytree(tiny("gpt2"), folder / "snapshots" / commit)
        (folder / "refs" / reference).parent.mkdir(parents=True, exist_ok=True)
        (folder / "refs" / reference).write_text(commit)
    (folder / "snapshots" / ("a" * 40) / "model.safetensors").unlink()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assets = partial(huggingface_hub.cached_assets_path, assets_dir="assets")
    monkeypatch.setattr("huggingface_hub.cached_assets_path", assets)
    return f"hf:{name}"


def pretend_requests(patch, pickles):
    """`pickles` gives the weights' hash in the pull request of each number. That of main is new."""

    def tree(name, revision):
        checksum = pickles[int(revision[-1])] if revision.startswith("refs/") else "new"
        return [huggingface_hub.RepoFile(path="pytorch_model.bin", size=1, oid=checksum)]

    requests = [
        SimpleNamespace(author=author, is_pull_request=True, git_reference=f"refs/pr/{number}")
        for author, number in (("stranger", 8), ("SFconvertbot", 6), ("SFconvertbot", 7))
    ]
    patch.setattr("huggingface_hub.get_repo_discussions", lambda *_, **__: requests)
    patch.setattr("huggingface_hub.list_repo_tree", tree)


def test_the_conversion_of_the_current_pickles_is_taken_and_then_serves_offline(
    tiny, pickled_repository
):
    with pytest.raises(InputError, match="no conversion can be looked up"):
        phrase_scorer.load_scorer(pickled_repository)
    with pytest.MonkeyPatch.context() as patch:
        pretend_requests(patch, {6: "old", 7: "new", 8: "new"})
        online = phrase_scorer.load_scorer(pickled_repository)
    # Under another spelling, since a process remembers what it has fetched.
    offline = phrase_scorer.load_scorer(f"{pickled_repository}@main")
    expected = pytest.approx(plain_scores(tiny("gpt2"), "gpt2", [("", "Oui")]), abs=1e-3)
    assert online.score([((), ("Oui",))])[:, 0] == expected
    assert offline.score([((), ("Oui",))])[:, 0] == expected


def test_a_conversion_of_earlier_pickles_is_refused(pickled_repository, monkeypatch):
    pretend_requests(monkeypatch, {6: "old", 7: "old", 8: "new"})
    with pytest.raises(InputError, match="pickled ones are never loaded"):
        phrase_scorer.load_scorer(pickled_repository)


def test_nothing_is_cut_and_no_text_ends_itself(tiny):
    model = f"hf:{tiny('marian')}"
    result = run("hybrid-mt", "translate", "--model", model, stdin="a\n" + "a " * 95, status=2)
    assert "standard input:2: 'a a a" in result.stderr
    assert "hf:marian takes 90" in result.stderr
    scorer = phrase_scorer.load_scorer(model)
    with pytest.raises(InputError, match="takes 90"):
        scorer.score([(("a",), ("le",) * 95)])
    scores = scorer.score([(("a",), ("le", "</s>", word)) for word in ("chat", "chien")])
    assert scores[0] != scores[1]


def test_no_pickle_is_loaded_and_no_code_is_run(tiny):
    trap = "open('ran', 'w')"
    shutil.copytree(tiny("gpt2"), "custom")
    Path("custom/own.py").write_text(trap)
    edit_json("custom/config.json", model_type="own", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(InputError, match="own code is never run"):
        phrase_scorer.load_scorer("hf:custom")
    shutil.copytree(tiny("gpt2"), "pickled")
    Path("pickled/model.safetensors").rename("pickled/pytorch_model.bin")
    with pytest.raises(InputError, match="pickled ones are never loaded"):
        phrase_scorer.load_scorer("hf:pickled")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("m/model.safetensors").write_bytes(b"0" * 99), "cannot be loaded"),
        (lambda: edit_json("m/config.json", n_layer=3), "its weights lack transformer.h.2"),
        (lambda: Path("m/tokenizer.json").unlink(), "no vocabulary|cannot be loaded"),
        (lambda: Path("m/config.json").unlink(), "no config.json"),
        (lambda: edit_json("m/config.json", architectures=["GPT2Model"]), "not supported"),
    ],
)
def test_a_damaged_or_foreign_model_is_refused(tiny, damage, message):
    shutil.copytree(tiny("gpt2"), "m")
    damage()
    with pytest.raises(InputError, match=message):
        phrase_scorer.load_scorer("hf:m")


def adapt(model, output, **options):
    options = {"train": "pairs.tsv", "raw": True, "threads": 1, **LANGUAGES, **options}
    return phrase_scorer.train(None, output, from_=model, **options)


def weights_of(folder):
    return safetensors.torch.load_file(Path(folder, "weights.safetensors"))


@pytest.mark.parametrize("family", FAMILIES[:5])
def test_adapting_follows_the_gradient_of_plain_transformers(tiny, family):
    pairs = NATURAL[:5]
    write_tsv("pairs.tsv", [pair[:2] for pair in PAIRS[:5]])
    shutil.copytree(tiny(family), "original")
    no_dropout = ["dropout", "dropout_rate", "attention_dropout"]
    no_dropout += ["encoder_layerdrop", "decoder_layerdrop"]
    edit_json("original/config.json", **dict.fromkeys(no_dropout, 0.0))
    settings = {"optimiser": "sgd", "learning_rate": 0.01, "schedule": "constant", "clip": 0}
    settings |= {"precision": "float32", "loss_per": "pair", "batch_pairs": 5, "epochs": 1}
    adapt("hf:original", "cpu", raw=False, set=settings)
    with pretended_gpu():
        adapt("hf:original", "gpu", raw=False, set=settings, device="cuda")
    torch.testing.assert_close(weights_of("gpu"), weights_of("cpu"), atol=1e-4, rtol=0)

    loss, before = plain_gradients("original", family, pairs)
    pieces = sum(len(ids) + 1 for ids in load_text("cpu").target_ids(TOKENS[:5]))
    assert read_curve(Path("cpu"))[0].train_loss == pytest.approx(loss / pieces, abs=1e-4)
    adapted_loss, after = plain_gradients("cpu", family, pairs)
    for name, weight in before.items():
        is_fixed = any(part in name for part in ("shared", "embed", "lm_head", "relative"))
        expected = weight if is_fixed else weight - 0.01 * weight.grad / len(pairs)
        torch.testing.assert_close(after[name], expected, atol=1e-5, rtol=0)
    assert adapted_loss < loss
    scores = phrase_scorer.load_scorer("cpu").score(TOKENS[:5])
    assert -scores.sum() == pytest.approx(adapted_loss, abs=1e-2)


def test_an_adapted_model_takes_raw_text_and_is_exported_without_its_users_files(tiny):
    write_tsv("pairs.tsv", [*sentences()[:3], ("Long " + "xy" * 60, "Trop " + "xy" * 60)])
    shutil.copytree(tiny("marian"), "original")
    command = ["train", "--from", "hf:original", "--train", "pairs.tsv", "--raw", *FLAGS]
    result = run("hybrid-mt", *command, "--epochs", 99, "--max-minutes", 1e-6, "-o", "model")
    assert "1 with more pieces than hf:original takes (first on line 4)" in result.stderr
    assert read_curve(Path("model"))[-1].update == 1
    shutil.rmtree("original")
    write_lines("source", ["Open %s."])
    write_lines("target", ["Ouvrez %s."])
    scores = phrase_scorer.score_text("model", source="source", target="target").sentences
    expected = plain_scores("model", "marian", [("Open 21.", "Ouvrez 21.")])
    assert scores == pytest.approx(expected, abs=1e-3)
    Path("model/notes.txt").write_text("private")
    [translation] = phrase_scorer.load("model").translate(["%d"])
    assert translation.count("%d") == 1
    shipped = phrase_scorer.export("model", "shipped")
    assert phrase_scorer.load(shipped).translate(["%d"]) == [translation]
    with pytest.raises(InputError, match="translates en into fr"):
        adapt("model", "german", target_lang="de")
    given = {"train": "pairs.tsv", "pretrained": "model", **LANGUAGES}
    assert read_settings(None, given).networks[-1] == "model-adapted"
    assert "hf:original, adapted" in Path("shipped/README.txt").read_text()
    assert not [*Path("shipped").rglob("notes.txt"), *Path("shipped").rglob("learning-curve.tsv")]


def test_interrupted_adapting_resumes_exactly(tiny, monkeypatch, caplog):
    def interrupt(record):
        if record.getMessage().startswith("Epoch 2"):
            raise KeyboardInterrupt
        return True

    write_tsv("pairs.tsv", sentences()[:4])
    settings = {"batch_pairs": 2, "precision": "bfloat16", "averaging": 0.5}
    adapting = partial(adapt, f"hf:{tiny('t5')}", dev="pairs.tsv", set=settings)
    caplog.set_level(logging.INFO, "phrase_scorer")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("phrase_scorer.training.trainer.CHECKPOINT_SECONDS", 0)
        patch.setattr(caplog.handler, "filters", [interrupt])
        adapting("stopped")
    with pytest.raises(InputError, match="was interrupted"):
        phrase_scorer.load("stopped")
    adapting("stopped")
    assert "Resuming training at update 3." in caplog.text
    torch.testing.assert_close(weights_of("stopped"), weights_of(adapting("whole")), atol=0, rtol=0)


def test_adapting_replaces_a_model_only_when_told_to(tiny):
    write_tsv("pairs.tsv", sentences()[:4])
    adapting = partial(adapt, output="model", set={"epochs": 1})
    adapting(f"hf:{tiny('marian')}")
    Path("model/notes.txt").write_text("mine")
    finished = contents("model")
    adapting(f"hf:{tiny('marian')}")
    ours = {"train": "pairs.tsv", "raw": True, "threads": 1, "subwords": 0, **LANGUAGES}
    ours["set"] = small_settings("cho", 4) | {"updates": 1}
    with pytest.raises(InputError, match="other data or settings"):
        adapting(f"hf:{tiny('marian-many')}")
    with pytest.raises(InputError, match="other data or settings"):
        phrase_scorer.train("cho", "model", **ours)
    with pytest.raises(InputError, match="this input lies inside"):
        adapting("model", overwrite=True)
    assert contents("model") == finished
    phrase_scorer.train("cho", "model", overwrite=True, **ours)
    assert not {"pretrained.json", "config.json"} & set(map(str, contents("model")))
    adapting(f"hf:{tiny('marian')}", overwrite=True)
    assert contents("model").keys() == finished.keys()


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("gpt2", {}, "only a model that translates"),
        ("t5", {"raw": False}, "not tokenised.*Give --raw"),
        ("t5", {"inverse": True}, "are for --arch"),
        ("t5", {"subwords": 100}, "has no setting 'subwords'"),
        ("t5", {"set": {"patience": 1}}, "needs a dev set"),
        ("marian", {"target_lang": "de"}, "translates en into fr"),
    ],
)
def test_what_cannot_be_adapted_is_refused(tiny, family, options, message):
    write_tsv("pairs.tsv", [(f"Open file {n}.", f"Ouvrez le fichier {n}.") for n in range(9)])
    with pytest.raises(InputError, match=message):
        adapt(f"hf:{tiny(family)}", "model", **options)
    assert not Path("model").exists()


def test_wrong_uses_are_explained(tiny, monkeypatch):
    def refusal(*models):
        flags = [part for model in models for part in ("--model", model)]
        return run("hybrid-mt", "translate", *flags, stdin="a\n", status=2).stderr

    assert "cannot translate on its own" in refusal(f"hf:{tiny('gpt2')}")
    assert "cannot join an ensemble" in refusal(*[f"hf:{tiny('marian')}"] * 2)
    assert "hf:FOLDER" in refusal(tiny("marian"))
    assert "no such folder" in refusal("hf:./absent")
    assert "cannot be fetched" in refusal("hf:not a name")
    with pytest.raises(InputError, match="only models that were trained here"):
        phrase_scorer.inspect_model(T5_SMALL, SAMPLE / "phrase-table.gz", "out")
    monkeypatch.setattr(fetching, "find_spec", lambda name: None)
    assert 'pip install ".[pretrained]"' in refusal(T5_SMALL)
