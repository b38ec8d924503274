"""Time the rescoring of n-best lists with t5-small: ours, plain Transformers and CTranslate2."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import click
import numpy as np
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from moses_bridge.core.parallel import chunks
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.nbest.nbest_groups import read_groups
from moses_bridge.io.reading import DEFAULT_READING
from phrase_scorer import load_scorer
from phrase_scorer.pretrained.natural_text import detokenised

MODEL, PROMPT = "google-t5/t5-small", "translate English to French: "

Texts = Sequence[tuple[str, str]]


def with_transformers(texts: Texts, batch: int) -> Callable[[], list[float]]:
    """Batches in the list's order, in which neighbours have about the same length."""
    tokeniser = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL).eval()

    @torch.inference_mode()
    def scores() -> Iterator[float]:
        for part in chunks(texts, batch):
            sources, targets = map(list, zip(*part, strict=True))
            inputs = tokeniser(sources, text_target=targets, padding=True, return_tensors="pt")
            labels = inputs.pop("labels")
            shifted = model.prepare_decoder_input_ids_from_labels(labels)
            logits = model(**inputs, decoder_input_ids=shifted, use_cache=False).logits
            picked = logits.log_softmax(-1).gather(2, labels[..., None])[..., 0]
            yield from (picked * (labels != tokeniser.pad_token_id)).sum(1).tolist()

    return lambda: list(scores())


def with_ctranslate2(texts: Texts, folder: Path, precision: str) -> Callable[[], list[float]]:
    import ctranslate2

    if not folder.exists():
        ctranslate2.converters.TransformersConverter(MODEL).convert(str(folder))
    tokeniser = AutoTokenizer.from_pretrained(MODEL)
    translator = ctranslate2.Translator(str(folder), compute_type=precision, intra_threads=1)

    def scores() -> list[float]:
        sources = [[*tokeniser.tokenize(source), "</s>"] for source, _ in texts]
        targets = [tokeniser.tokenize(target) for _, target in texts]
        found = translator.score_batch(sources, targets, max_batch_size=32)
        return [sum(each.log_probs) for each in found]

    return scores


@click.command(help=__doc__)
@click.argument("nbest")
@click.argument("source")
@click.option("--sentences", default=50, help="How many sentences to take.")
@click.option("--size", default=20, help="How many hypotheses of each.")
@click.option("--batch", default=20, help="Plain Transformers's batch size.")
def main(nbest: str, source: str, sentences: int, size: int, batch: int) -> None:
    torch.set_num_threads(1)
    sources = list(read_sentences(source, DEFAULT_READING))
    groups = islice(read_groups(nbest, source, len(sources), DEFAULT_READING), sentences)
    pairs = [
        (sources[number], words)
        for number, group in enumerate(groups)
        for words in list(dict.fromkeys(each.words for each in group))[:size]
    ]
    texts = [(PROMPT + detokenised(one, "en"), detokenised(other, "fr")) for one, other in pairs]
    ours = load_scorer(f"hf:{MODEL}", source_lang="en", target_lang="fr")
    ours.score(pairs[:2])  # compiles
    contenders = {
        "plain Transformers": with_transformers(texts, batch),
        "phrase-scorer": lambda: ours.score(pairs)[:, 0].tolist(),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for precision in ("float32", "int8") if find_spec("ctranslate2") else ():
            scores = with_ctranslate2(texts, Path(scratch, "model"), precision)
            contenders[f"CTranslate2, {precision}"] = scores
        results = []
        for name, scores in contenders.items():
            started = time.process_time()
            results.append(np.array(scores()))
            speed, gap = len(pairs) / (time.process_time() - started), results[-1] - results[0]
            click.echo(
                f"{name:22}{speed:7.1f} hypotheses a CPU second, off by {abs(gap).max():.5f}"
            )


if __name__ == "__main__":
    main()
