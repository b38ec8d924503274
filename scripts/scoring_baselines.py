"""The plain-torch baseline and the lower bound, which benchmark_scoring.py runs as processes."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import click
import numpy as np
import torch
from torch import Tensor

from moses_bridge.core.parallel import chunks
from moses_bridge.core.words import Pair, Words, split_words
from phrase_scorer.compute import tiles
from phrase_scorer.models.cho import Cho
from phrase_scorer.models.softmax import ClassSoftmax
from phrase_scorer.models.storage import StoredModel, load_model
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.sequences import IdSequences

WINDOW = 10_000
Product = tuple[int, int, int]
"""The shape of a matrix product, as `(rows, inputs, outputs)`."""


@click.group(help=__doc__)
def main() -> None:
    pass


def target_ids(model: StoredModel, words: Words) -> list[int]:
    ids = model.target.vocabulary.encode(words)
    return ids[::-1] if model.manifest.right_to_left else ids


def read_pairs(source: str, target: str) -> Iterator[Pair]:
    with click.open_file(source) as sources, click.open_file(target) as targets:
        for sides in zip(sources, targets, strict=True):
            yield split_words(sides[0][:-1]), split_words(sides[1][:-1])


@main.command()
@click.argument("folder")
@click.argument("source")
@click.argument("target")
@click.argument("threads", type=int)
@click.argument("batch_size", type=int)
@torch.inference_mode()
def plain(folder: str, source: str, target: str, threads: int, batch_size: int) -> None:
    """Print each pair's score, from length-sorted padded batches and a full log-softmax."""
    torch.set_num_threads(threads)
    model = load_model(folder)
    network = model.network
    for pairs in chunks(read_pairs(source, target), WINDOW):
        sources = IdSequences.of(model.source.vocabulary.encode(source) for source, _ in pairs)
        targets = IdSequences.of(target_ids(model, target) for _, target in pairs)
        order = np.lexsort((sources.lengths, targets.lengths))
        scores = np.empty(len(pairs))
        for rows in np.split(order, range(batch_size, len(order), batch_size)):
            read, predicted = (Padded.of(side, rows, network.device) for side in (sources, targets))
            features = network.unroll(network.encode(read), predicted.ids.roll(1, 1))
            words = network.log_probs(features).gather(2, predicted.ids[..., None])[..., 0]
            scores[rows] = (words * predicted.mask).sum(1).numpy()
        print("\n".join(map(str, scores)))


def unavoidable_products(model: StoredModel, pairs: Iterable[Pair]) -> list[Product]:
    """The matrix products that any exact scorer of these pairs has to compute.

    A prefix that several pairs share counts once. Products of a word's embedding do not count,
    because a scorer could compute them ahead for the whole vocabulary. Those of attention's context
    count once for each source word, since the context is a weighted sum of annotations.
    """
    targets: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
    for source, target in pairs:
        ids = tuple(model.source.vocabulary.encode(source))
        targets.setdefault(ids, []).append(tuple(target_ids(model, target)))

    def prefixes(sequences: Iterable[tuple[int, ...]], whole: bool = True) -> int:
        return len({ids[:end] for ids in sequences for end in range(len(ids) + whole)})

    sources, net = len(targets), model.network
    steps = sum(map(prefixes, targets.values()))
    parents = sources + sum(prefixes(own, whole=False) for own in targets.values())
    if isinstance(net, Cho):
        states = prefixes(targets) - 1  # the empty prefix has the zero state
        first_words = len({ids[:1] for ids in targets})
        per_source = (net.summary, net.initial, net.decoder_context, net.output_context)
        uses = [
            (states, net.encoder.recurrent_gates),
            (states + sources - first_words, net.encoder.recurrent_candidate),
            *((sources, layer.weight) for layer in per_source),
            (parents, net.decoder.recurrent),
            (steps, net.output_state.weight),
        ]
    elif model.manifest.recipe.model.architecture == "rnnsearch" and net.word_cell:
        words = sum(map(len, targets))
        encoders = [*net.forward_encoder.parameters(), *net.backward_encoder.parameters()]
        to_output = net.output_state_context.weight.tensor_split([net.decoder.hidden], 1)
        of_annotations = net.attention.key.weight, net.decoder_context.weight, to_output[1]
        uses = [
            *((words, weight) for weight in encoders),
            *((words + sources, weight) for weight in of_annotations),
            (parents, net.word_cell.recurrent_gates),
            (steps, net.word_cell.recurrent_candidate),
            *((steps, weight) for weight in net.decoder.parameters()),
            (steps, net.attention.query.weight),
            (steps, to_output[0]),
        ]
    else:
        raise click.ClickException("the lower bound needs cho, or rnnsearch with a conditional GRU")
    if isinstance(layer := net.softmax, ClassSoftmax):
        rare = sum(
            len(
                {
                    ids[:end]
                    for ids in own
                    for end, last in enumerate(ids, 1)
                    if last >= layer.frequent
                }
            )
            for own in targets.values()
        )
        outputs = [(steps, layer.class_layer()[0]), (rare, layer.weight[: layer.size])]
    else:
        outputs = [(steps, layer.weight)]
    width = net.config.maxout if hasattr(net, "low_rank") else None  # that layer can join them
    uses += [(rows, weight[:, :width]) for rows, weight in outputs]
    return [(rows, weight.shape[1], weight.shape[0]) for rows, weight in uses]


def by_blas(rows: Tensor, weight: Tensor) -> Callable[[], object]:
    result = torch.empty(len(rows), len(weight))
    return partial(torch.mm, rows, weight.T.contiguous(), out=result)


def by_onednn(rows: Tensor, weight: Tensor) -> Callable[[], object]:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(rows))
    return partial(torch.ops.mkldnn._linear_pointwise, rows, packed, None, "none", [], "")


def by_tiles(rows: Tensor, weight: Tensor) -> Callable[[], object]:
    bias = np.zeros(len(weight), np.float32)
    return partial(tiles.multiply, rows.numpy(), tiles.as_panels(weight.numpy()), bias)


LIBRARIES = {"blas": by_blas, "ours": by_tiles}
if torch.backends.mkldnn.is_available():
    LIBRARIES["onednn"] = by_onednn


def multiply(work: Product, library: str, tile: tuple[int, int]) -> float:
    """Time `work` by repeating the product of one tile, whose operands stay in cache."""
    (rows, inputs, outputs), (height, width) = work, tile
    width = min(width, outputs)
    once = LIBRARIES[library](torch.randn(height, inputs), torch.randn(width, inputs))
    once()  # untimed, because the first call may compile
    started = time.perf_counter()
    for _ in range(round(rows * outputs / (height * width))):
        once()
    return time.perf_counter() - started


@main.command()
@click.argument("products")
@click.argument("threads", type=int)
@click.option("--library", "libraries", multiple=True, default=list(LIBRARIES))
def lower_bound(products: str, threads: int, libraries: list[str]) -> None:
    """Print the seconds that PRODUCTS take in float32, each with its fastest library and tile."""
    torch.set_num_threads(1)
    ways = list(product(libraries, [(192, 1024), (384, 256), (384, 1024), (768, 512)]))
    plan = []
    for rows, inputs, outputs in json.loads(products):
        trial = (1536, inputs, 4096 if outputs > 1024 else outputs)
        best = min(ways, key=lambda way: min(multiply(trial, *way) for _ in range(5)))
        plan.append(((rows // threads, inputs, outputs), *best))
    with ThreadPoolExecutor(threads) as pool:
        seconds = pool.map(lambda _: sum(multiply(*step) for step in plan), range(threads))
        print(sum(seconds) / threads)


if __name__ == "__main__":
    main()
