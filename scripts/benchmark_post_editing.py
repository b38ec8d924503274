"""Simulated post-editing: translate each pair's source in order, and then learn its target.

    python scripts/benchmark_post_editing.py EXPERIMENT PAIRS [--system smt] [--first N]

Both runs know the experiment's training pairs, so the difference is that of learning alone.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import sacrebleu

import phrase_scorer
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.io.reading import ReadOptions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pairs")
    parser.add_argument("--system")
    parser.add_argument("--first", type=int, help="use only so many pairs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corrections = Path(folder, "corrections.tsv")
        translator = phrase_scorer.load(options.model, options.system, corrections=corrections)
        files = PairFiles.find([options.pairs], translator.languages)
        pairs = files.read(translator.languages, ReadOptions()).pairs[: options.first]

        start = time.process_time()
        static = translator.translate([pair.source for pair in pairs])
        middle = time.process_time()
        learning, seconds = [], []
        for pair in pairs:
            learning += translator.translate([pair.source])
            before = time.perf_counter()
            translator.learn(pair.source, pair.target)
            seconds.append(time.perf_counter() - before)
        end = time.process_time()

    references = [[pair.target for pair in pairs]]
    for name, texts, cpu in (
        ("static", static, middle - start),
        ("learning", learning, end - middle),
    ):
        bleu, chrf = (f(texts, references) for f in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf))
        speed = f"{1000 * cpu / len(pairs):.0f} CPU ms a sentence"
        print(f"{name:9} BLEU {bleu.score:.2f}  chrF {chrf.score:.2f}  {speed}")
    median, longest = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"learn() took {median:.1f} ms in the median, and at most {longest:.0f} ms")


if __name__ == "__main__":
    main()
