"""Time training and beam search with `rnnsearch` and with Marian's `s2s`, as whole processes.

Both models are a bidirectional GRU and a conditional GRU of the same widths, with tied output
embeddings. Each trains for one epoch on the same subwords, in batches of the same size, and then
translates with beam 5. `pip install pymarian` provides Marian.
"""

import tempfile
from itertools import islice
from pathlib import Path

import click
from processes import installed, measure

from moses_bridge.formats.corpus import read_sentences
from moses_bridge.io.writing import write_lines
from phrase_scorer.text.vocabulary import VocabularyConfig, learn_vocabularies

EMBEDDING, HIDDEN, BATCH_WORDS = 192, 256, 1000
HYBRID_MT = installed("hybrid-mt")


def write_pieces(folder: Path, source: str, target: str, test: str, lines: int) -> int:
    """Write the texts as subword ids, and return the number of subwords in the target."""
    sources, targets = (list(islice(read_sentences(path), lines)) for path in (source, target))
    config = VocabularyConfig(source_words=1, target_words=1, subwords=4000)
    source_pieces, target_pieces = learn_vocabularies(sources, targets, config)
    for name, pieces, sentences in (
        ("source", source_pieces, sources),
        ("target", target_pieces, targets),
        ("test", source_pieces, read_sentences(test)),
    ):
        write_lines(folder / name, (" ".join(map(str, pieces.encode(s))) for s in sentences))
    return len((folder / "target").read_text().split())


@click.command(help=__doc__)
@click.option("--pymarian", required=True, type=click.Path(exists=True, resolve_path=True))
@click.option("--source", required=True)
@click.option("--target", required=True)
@click.option("--test", required=True)
@click.option("--lines", default=10_000)
@click.option("--threads", default=2)
def main(pymarian: str, source: str, target: str, test: str, lines: int, threads: int) -> None:
    our_training = (
        f"train --arch rnnsearch --source source --target target -o ours --epochs 1 --quiet "
        f"--shortlist 4000 --threads {threads} --set batch_words={BATCH_WORDS} "
        f"--set embedding={EMBEDDING} --set maxout={EMBEDDING} --set hidden={HIDDEN} "
        f"--set encoder_hidden={HIDDEN} --set attention={2 * HIDDEN}"
    )
    marian_training = (
        f"train --type s2s -t source target -v source.yml target.yml -m marian.npz -a 1e --quiet "
        f"--cpu-threads {threads} --mini-batch-words {BATCH_WORDS} --maxi-batch 1000 --seed 1 "
        f"--dim-emb {EMBEDDING} --dim-rnn {HIDDEN} --tied-embeddings --label-smoothing 0.1 "
        "--learn-rate 0.003 --cost-type ce-mean-words --clip-norm 1 --max-length 100 -w 512"
    )
    marian_search = (
        "decode -m marian.npz -v source.yml target.yml -i test -o out -b 5 -n 1 --quiet -w 256 "
        f"--cpu-threads {threads} --maxi-batch 100 --maxi-batch-sort src --mini-batch"
    )
    our_search = f"translate --model ours --source test -o out --quiet --threads {threads}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pieces = write_pieces(folder, source, target, test, lines)
        for label, program, arguments in (
            ("ours", HYBRID_MT, our_training),
            ("Marian", pymarian, marian_training),
        ):
            taken = measure([program, *arguments.split()], cwd=folder).wall_seconds
            print(f"training, {label}: {taken:.1f} s, {pieces / taken:,.0f} pieces/s", flush=True)
        for label, program, arguments in (
            ("ours", HYBRID_MT, our_search),
            *((f"Marian, batches of {n}", pymarian, f"{marian_search} {n}") for n in (8, 32)),
        ):
            taken = measure([program, *arguments.split()], cwd=folder).wall_seconds
            written = len((folder / "out").read_text().split())
            print(f"beam 5, {label}: {taken:.1f} s, {written:,} pieces, {written / taken:,.0f}/s")


if __name__ == "__main__":
    main()
