"""Tiny random systems, and a slow decoder that lists every derivation straight from the rules."""

import math
import random
from itertools import product
from pathlib import Path

SOURCE_WORDS, TARGET_WORDS = "abc", "wxyz"
ORIENTATIONS = {"msd": 3, "mslr": 4, "monotonicity": 2, "leftright": 2}


def random_lm(rng, order, words=TARGET_WORDS[:-1]):
    """{n-gram: (log10 probability, back-off)}, holding every context but not every suffix."""
    grams = [[("<unk>",), ("<s>",), ("</s>",), *((word,) for word in words)]]
    for _ in range(order - 1):
        longer = [(*gram, word) for gram, word in product(grams[-1], [*words, "</s>"])]
        grams.append([g for g in longer if "</s>" not in g[:-1] and rng.random() < 0.5])
    return {
        gram: (
            round(rng.uniform(-3, -0.1), 3),
            rng.choice([0, round(rng.uniform(-1, 0), 3)]) if len(gram) < order else 0,
        )
        for level in grams
        for gram in level
    }


def write_arpa(path, lm, order):
    levels = [[gram for gram in lm if len(gram) == n] for n in range(1, order + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(level)}" for n, level in enumerate(levels, 1))]
    for n, level in enumerate(levels, 1):
        lines += ["", f"\\{n}-grams:"]
        for gram in level:
            log_prob, backoff = lm[gram]
            lines.append(f"{log_prob}\t{' '.join(gram)}" + (f"\t{backoff}" if backoff else ""))
    Path(path).write_text("\n".join([*lines, "", "\\end\\", ""]))


def lm_score(lm, words):
    """The natural log of the words' probability after <s>, by the definition of back-off."""

    def log_prob(gram):
        return lm[gram][0] if gram in lm else lm.get(gram[:-1], (0, 0))[1] + log_prob(gram[1:])

    known = ("<s>", *(word if (word,) in lm else "<unk>" for word in words))
    return math.log(10) * sum(log_prob(known[:stop]) for stop in range(2, len(known) + 1))


class ToySystem:
    """Writes moses.ini and its models into the working directory."""

    def __init__(self, seed, reordering="msd-bidirectional-fe", order=3, columns=2):
        rng = random.Random(seed)
        self.lm = random_lm(rng, order)
        self.kind, direction, condition = reordering.split("-")
        self.directions = ["backward", "forward"] if direction == "bidirectional" else [direction]
        self.has_targets = condition == "fe"
        width = ORIENTATIONS[self.kind] * len(self.directions)

        def probabilities(count):
            return [round(rng.uniform(0.01, 1), 4) for _ in range(count)]

        sources = [s for n in (1, 2, 3) for s in product(SOURCE_WORDS, repeat=n)]
        self.table = {
            (source, tuple(rng.choices(TARGET_WORDS, k=rng.choice([0, 1, 1, 1, 2, 2, 4])))): (
                probabilities(columns)
            )
            for source in sources
            for _ in range(2 if len(source) == 1 else rng.choice([0, 0, 1, 2]))
        }
        shared = probabilities(width)  # equal scores let hypotheses recombine
        self.reordering = {
            self.key(*pair): rng.choice([shared, probabilities(width)])
            for pair in self.table
            if rng.random() < 0.8
        }
        self.reordering_size = width
        sizes = {"Reordering": self.reordering_size, "Distortion0": 1, "LM": 1}
        sizes |= {"WordPenalty0": 1, "PhrasePenalty0": 1, "Table": columns}
        self.weights = {
            name: [round(rng.uniform(-0.3, 1), 3) for _ in range(size)]
            for name, size in sizes.items()
        }
        self.write(reordering, order, columns)

    def key(self, source, target):
        return (source, target) if self.has_targets else (source,)

    def write(self, reordering, order, columns):
        write_arpa("lm", self.lm, order)
        for name, table in (("table", self.table), ("reordering", self.reordering)):
            rows = ([*key, map(str, scores)] for key, scores in table.items())
            Path(name).write_text("".join(" ||| ".join(map(" ".join, r)) + "\n" for r in rows))
        weights = (f"{name}= {' '.join(map(str, row))}" for name, row in self.weights.items())
        lines = [
            *("[input-factors]", "0", "[mapping]", "0 T 0"),
            *("[feature]", "UnknownWordPenalty", "WordPenalty", "PhrasePenalty"),
            f"PhraseDictionaryMemory name=Table num-features={columns} path=table"
            " input-factor=0 output-factor=0",
            f"LexicalReordering name=Reordering num-features={self.reordering_size}"
            f" type={reordering} path=reordering input-factor=0"
            + " output-factor=0"
            * self.has_targets,
            *("Distortion", "KENLM name=LM factor=0 path=lm", "[weight]", *weights),
        ]
        Path("moses.ini").write_text("\n".join([*lines, ""]))

    def derivations(self, sentence, limit, steps=()):
        """Every sequence of (start, end, target) that the distortion limit allows."""
        covered = {position for start, end, _ in steps for position in range(start, end + 1)}
        free = [position for position in range(len(sentence)) if position not in covered]
        if not free:
            yield steps
        previous_end = steps[-1][1] if steps else -1
        for start, end in product(free, free):
            if end < start or covered & set(range(start, end + 1)):
                continue
            way_back = 0 if start == free[0] else end + 1 - free[0]
            if limit >= 0 and max(abs(previous_end + 1 - start), way_back) > limit:
                continue
            source = sentence[start : end + 1]
            targets = [target for known, target in self.table if known == source]
            for target in targets or ([source] if start == end else []):
                yield from self.derivations(sentence, limit, (*steps, (start, end, target)))

    def evaluate(self, sentence, steps):
        """A derivation's words, printed features and total."""
        words = tuple(word for _, _, target in steps for word in target)
        pairs = [(sentence[start : end + 1], target) for start, end, target in steps]
        known = [self.table[pair] for pair in pairs if pair in self.table]
        ends = [-1, *(end for _, end, _ in steps)]
        features = [
            *self.reordering_features(steps, pairs),
            -sum(abs(end + 1 - step[0]) for end, step in zip(ends, steps, strict=False)),
            lm_score(self.lm, (*words, "</s>") if steps and steps[-1][2] else words),
            -len(words),
            len(steps),
            *(sum(math.log(row[i]) for row in known) for i in range(len(self.weights["Table"]))),
        ]
        weights = [weight for row in self.weights.values() for weight in row]
        total = sum(weight * value for weight, value in zip(weights, features, strict=True))
        return words, features, total - 100 * (len(pairs) - len(known))

    def reordering_features(self, steps, pairs):
        features = [0.0] * self.reordering_size
        for position, (start, end, _) in enumerate(steps):
            before = steps[position - 1][:2] if position else (-1, -1)
            orientation = self.orientation(*before, start, end)
            for block, direction in enumerate(self.directions):
                scored = position - (direction == "forward")
                if scored >= 0 and (row := self.reordering.get(self.key(*pairs[scored]))):
                    column = block * ORIENTATIONS[self.kind] + orientation
                    features[column] += math.log(row[column])
        return features

    def orientation(self, previous_start, previous_end, start, end):
        if self.kind == "leftright":
            return int(start < previous_end)
        if start == previous_end + 1:
            return 0
        if self.kind == "monotonicity" or end + 1 == previous_start:
            return 1
        return 3 if self.kind == "mslr" and start > previous_end else 2
