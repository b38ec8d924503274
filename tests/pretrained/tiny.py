"""A tiny random model of each family, and what plain Transformers makes of it."""

import json
from pathlib import Path

import sentencepiece
import torch
import transformers as hf
from tokenizers.pre_tokenizers import ByteLevel

from tests.support import SAMPLE

FAMILIES = ["marian", "marian-many", "m2m100", "nllb", "t5", "gpt2", "llama"]
_LETTERS = "▁abcdefghijklmnopqrstuvwxyzéèêàçABCDEFGHIJKLMNOPQRSTUVWXYZ.,:!?'\"-0123456789"
_VARIETIES = "por pob nob srp_Cyrl srp_Latn cmn cmn_Hans cmn_Hant"
_SIZES = {"d_model": 8, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "max_position_embeddings": 90}
_SIZES |= {"encoder_layers": 1, "encoder_attention_heads": 2}
_SIZES |= {"decoder_layers": 2, "decoder_attention_heads": 2}


def write_model(family, folder):
    Path(folder).mkdir()
    tokeniser, config = _BUILDERS[family.partition("-")[0]](Path(folder), family)
    kind = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    torch.manual_seed(0)
    model = kind.from_config(config).requires_grad_(False)
    for name, weight in model.state_dict().items():
        if "embed_positions" not in name:
            weight.normal_(0, 0.5)
    model.save_pretrained(folder)
    tokeniser.save_pretrained(folder)


@torch.no_grad()
def plain_scores(folder, family, pairs):
    return _plain_model_and_scores(folder, family, pairs)[1].tolist()


def plain_gradients(folder, family, pairs):
    """The summed loss, and each weight with its gradient."""
    model, scores = _plain_model_and_scores(folder, family, pairs)
    (loss := -scores.sum()).backward()
    return loss.item(), dict(model.named_parameters())


def _plain_model_and_scores(folder, family, pairs):
    """Each pair on its own, as the families' manuals show it."""
    languages = {"m2m100": ("en", "fr"), "nllb": ("eng_Latn", "fra_Latn")}.get(family, ())
    options = dict(zip(("src_lang", "tgt_lang"), languages, strict=False))
    tokeniser = hf.AutoTokenizer.from_pretrained(folder, **options)
    is_causal = family in ("gpt2", "llama")
    kind = hf.AutoModelForCausalLM if is_causal else hf.AutoModelForSeq2SeqLM
    model, scores = kind.from_pretrained(folder).eval(), []
    prompt = {"t5": "translate English to French: ", "marian-many": ">>fra<< "}.get(family, "")
    for source, target in pairs:
        if is_causal:
            text = tokeniser.bos_token + target + tokeniser.eos_token
            ids = tokeniser(text, return_tensors="pt").input_ids
            logits, labels = model(ids).logits[0, :-1], ids[0, 1:]
        else:
            batch = tokeniser(prompt + source, text_target=target, return_tensors="pt")
            if family == "nllb":  # Transformers 5.2 puts the source's tag there
                batch["labels"][0, 0] = tokeniser.convert_tokens_to_ids(languages[1])
            tags = len(languages) // 2
            logits, labels = model(**batch).logits[0, tags:], batch["labels"][0, tags:]
        scores.append(logits.log_softmax(-1).gather(1, labels[:, None]).sum())
    return model, torch.stack(scores)


def _pieces(folder, language):
    """Train sentencepiece, and return its file and its pieces."""
    lines = (SAMPLE / f"dev.{language}").read_text().splitlines()
    lines = [*lines, *map(str.title, lines), _LETTERS]
    prefix = str(folder.with_name(f"{folder.name}.{language}"))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_prefix=prefix,
        model_type="bpe",
        vocab_size=150,
        character_coverage=1.0,
        minloglevel=2,
    )
    rows = Path(f"{prefix}.vocab").read_text().splitlines()[3:]
    return f"{prefix}.model", [row.split("\t")[0] for row in rows]


def _numbered(pieces):
    return {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}


def _vocabulary_file(folder, pieces):
    (file := folder.with_name(f"{folder.name}.json")).write_text(json.dumps(_numbered(pieces)))
    return str(file)


def _marian(folder, family):
    (source, english), (target, french) = _pieces(folder, "en"), _pieces(folder, "fr")
    codes = {"marian": "", "marian-many": "deu fra", "marian-varieties": _VARIETIES}[family].split()
    tags, language = [f">>{code}<<" for code in codes], "mul" if codes else "fr"
    file = _vocabulary_file(folder, ["</s>", "<unk>", *tags, *english, *french, "<pad>"])
    tokeniser = hf.MarianTokenizer(source, target, file, source_lang="en", target_lang=language)
    pad = tokeniser.pad_token_id
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "vocab_size": pad + 1}
    return tokeniser, hf.MarianConfig(**_SIZES, **ids)


def _m2m100(folder, family):
    model, pieces = _pieces(folder, "fr")
    file = _vocabulary_file(folder, ["<s>", "<pad>", "</s>", "<unk>", *pieces])
    return hf.M2M100Tokenizer(file, model), hf.M2M100Config(**_SIZES, vocab_size=len(pieces) + 120)


def _nllb(folder, family):
    vocabulary = _numbered(["<s>", "<pad>", "</s>", "<unk>", *_LETTERS, "le", "▁le"])
    tokeniser = hf.NllbTokenizer(vocabulary, [("l", "e"), ("▁", "le")])
    return tokeniser, hf.M2M100Config(**_SIZES, vocab_size=len(tokeniser))


def _t5(folder, family):
    pieces = ["<pad>", "</s>", "<unk>", *_LETTERS, "▁translate", "▁English", "▁to", "▁French"]
    pieces += ["<2no>", "<2ru>", "<2RU>", "<2zh>", "<2zh_Hant>"] if family == "t5-madlad" else []
    tokeniser = hf.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=2)
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 2, "num_heads": 2}
    return tokeniser, hf.T5Config(**sizes, vocab_size=len(tokeniser), decoder_start_token_id=0)


def _causal(folder, family):
    tokeniser = hf.GPT2Tokenizer(_numbered([*sorted(ByteLevel.alphabet()), "<|endoftext|>"]), [])
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"max_position_embeddings": 90, "vocab_size": 257}
    sizes |= {"bos_token_id": 256, "eos_token_id": 256}
    if family == "gpt2":
        return tokeniser, hf.GPT2Config(**sizes)
    return tokeniser, hf.LlamaConfig(**sizes, intermediate_size=8)


_BUILDERS = {"marian": _marian, "m2m100": _m2m100, "nllb": _nllb, "t5": _t5}
_BUILDERS |= {"gpt2": _causal, "llama": _causal}
