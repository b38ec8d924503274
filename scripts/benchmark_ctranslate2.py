"""Time a translation by one of our networks, and by CTranslate2 with a network of the same size.

CTranslate2 runs no recurrent networks. So it gets a Transformer with random weights, which has our
vocabularies, our embeddings' width and about as many weights. It is made to write as many subwords
as our network wrote. Loading is not timed. `pip install ctranslate2` provides it.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import click
import numpy as np
from corpora import FILE, FOLDER

from phrase_scorer import load
from phrase_scorer.models.storage import StoredModel, load_model


def random_transformer(layers: int, width: int, words: Sequence[int]) -> tuple[Any, int]:
    """Its specification, and its number of weights. The target embeddings are tied."""
    from ctranslate2.specs import TransformerSpec

    random, sizes = np.random.default_rng(1), []

    def weights(*shape: int) -> np.ndarray:
        sizes.append(int(np.prod(shape)))
        return random.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)

    def fill(norm: Any, linears: Sequence[Any], *shapes: tuple[int, int]) -> None:
        norm.gamma, norm.beta = weights(width), weights(width)
        for linear, (rows, columns) in zip(linears, shapes, strict=True):
            linear.weight, linear.bias = (
                weights(rows * width, columns * width),
                weights(rows * width),
            )

    spec = TransformerSpec.from_config(layers, num_heads=4)
    spec.encoder.embeddings[0].weight = weights(words[0], width)
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights(words[1], width)
    for stack in (spec.encoder, spec.decoder):
        fill(stack.layer_norm, ())
        for layer in stack.layer:
            fill(layer.self_attention.layer_norm, layer.self_attention.linear, (3, 1), (1, 1))
            fill(layer.ffn.layer_norm, (layer.ffn.linear_0, layer.ffn.linear_1), (4, 1), (1, 4))
    for layer in spec.decoder.layer:
        fill(layer.attention.layer_norm, layer.attention.linear, (1, 1), (2, 1), (1, 1))
    source, target = (["<unk>", "<s>", "</s>", *map(str, range(3, size))] for size in words)
    spec.register_source_vocabulary(source)
    spec.register_target_vocabulary(target)
    return spec, sum(sizes)


def save_peer(model: StoredModel, folder: str) -> None:
    """With the number of layers that comes nearest to our number of weights."""
    ours = sum(weight.numel() for weight in model.network.parameters())
    words = len(model.source.vocabulary), len(model.target.vocabulary)
    width = model.manifest.recipe.model.embedding
    layers = min(range(1, 7), key=lambda n: abs(random_transformer(n, width, words)[1] - ours))
    spec, size = random_transformer(layers, width, words)
    print(f"weights: {ours:,} in ours, {size:,} in the Transformer of {layers} + {layers} layers")
    spec.validate()
    spec.optimize()
    spec.save(folder)


def report(name: str, translate: Callable[[range], object], sentences: int) -> None:
    def seconds(rows: range) -> float:
        started = time.process_time()
        translate(rows)
        return time.process_time() - started

    single = statistics.median(seconds(range(row, row + 1)) for row in range(0, sentences, 4))
    rate = sentences / seconds(range(sentences))
    print(f"{name:22}{1000 * single:6.1f} ms alone, {rate:6.1f} a second together", flush=True)


@click.command(help=__doc__)
@click.argument("network", type=FOLDER)
@click.option("--source", type=FILE, required=True, help="Tokenised text.")
@click.option("--beam", default=4)
def main(network: Path, source: Path, beam: int) -> None:
    import ctranslate2

    model, lines = load_model(network), source.read_text().splitlines()
    ours = load(network, beam=beam)
    lengths = [len(model.target.vocabulary.encode(tuple(t.split()))) for t in ours.translate(lines)]
    report("ours, float32", lambda rows: ours.translate(lines[n] for n in rows), len(lines))
    sources = [list(map(str, model.source.vocabulary.encode(tuple(s.split())))) for s in lines]
    with tempfile.TemporaryDirectory() as folder:
        save_peer(model, folder)
        for precision in ("float32", "int8"):
            peer = ctranslate2.Translator(folder, compute_type=precision, intra_threads=1)

            def translate(rows: range, peer: Any = peer) -> None:
                for length, alike in groupby(
                    sorted(rows, key=lengths.__getitem__), lengths.__getitem__
                ):
                    limits = {"min_decoding_length": length, "max_decoding_length": length + 1}
                    batch = [sources[row] for row in alike]
                    peer.translate_batch(batch, beam_size=beam, max_batch_size=64, **limits)

            report(f"CTranslate2, {precision}", translate, len(lines))


if __name__ == "__main__":
    main()
