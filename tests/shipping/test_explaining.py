import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from moses_bridge.formats.weights_file import read_weights, write_weights
from phrase_scorer import Weights, load
from tests.shipping.support import outputs, sources
from tests.support import run


def explained(model, text, *options):
    output = run("hybrid-mt", "translate", "--model", model, "--explain", *options, stdin=text)
    return output.stdout.split("\n\n")[:-1]


def field(block, label):
    return re.search(rf"(?m)^{label} +(.*)$", block)[1]


def table(block):
    rows = re.findall(r"(?m)^  (\S.*?) +(\S+) +(\S+) +([-+][0-9.]+)$", block)
    return {name: np.array(numbers, float) for name, *numbers in rows}


@pytest.mark.parametrize("system", ["smt", "rescored", "neural", "hybrid"])
def test_the_winner_is_the_translation_and_the_contributions_add_up(released, system):
    text = sources(released)[:3]
    blocks = explained(released, "\n".join(text), "--system", system)
    assert [field(block, "winner") for block in blocks] == outputs(released, system)[:3]
    for source, block in zip(text, blocks, strict=True):
        rows = table(block)
        total = rows.pop("total")
        assert sum(rows.values()) == pytest.approx(total, abs=2e-3)
        assert total[2] >= 0
        if pairs := re.findall(r"(?m)^.{13}(.*)  =>  (.*?)(?:  \(.*\))?$", block):
            assert " ".join(target for _, target in pairs) == field(block, "winner")
            assert sorted(" ".join(s for s, _ in pairs).split()) == sorted(source.split())
        assert bool(pairs) == ("the decoder" in field(block, "proposed by"))


def test_a_contribution_is_the_weight_times_the_value(released):
    line, weights = sources(released)[0], read_weights(released / "stages/tune.rescored/weights")
    [found] = load(released, "rescored").candidates([line], 2)
    [block] = explained(released, line, "--system", "rescored")
    assert field(block, "runner-up") == found[1].text
    for name, own in weights.items():
        first, second = (np.dot(own, each.features[name]) for each in found)
        assert table(block)[name] == pytest.approx([first, second, first - second], abs=1e-4)


def test_a_winner_that_only_a_network_found_has_no_phrases(released):
    shutil.copytree(released, "out")
    file = Path("out/stages/tune.hybrid/weights")
    zeros = Weights({name: [0] * len(values) for name, values in read_weights(file).items()})
    write_weights(file, zeros.updated({"SmtFound0": [-1]}))
    [block] = explained("out", sources(released)[0])
    assert field(block, "proposed by") == "the beam of rnnsearch (rank 1)"
    assert field(block, "phrases").startswith("none")

    write_weights(file, zeros)
    [block] = explained("out", sources(released)[0])
    assert [block] == explained("out", sources(released)[0], "--system", "rescored")


def test_terms_and_unknown_words_are_marked(shipped):
    Path("terms").write_text("the\tTHE\n")
    [block, empty] = explained(shipped, "the zzz\n\n", "--glossary", "terms")
    assert "the  =>  THE  (glossary)" in block
    assert "zzz  =>  zzz  (unknown word)" in block
    assert empty.startswith("Sentence 2\nsource\nwinner\n")


def test_a_weight_on_the_decoders_total_is_shared_among_its_features(released):
    shutil.copytree(released, "out")
    Path("out/stages/tune.rescored/weights").write_text("ListScore0= 1\nRnnsearch0= 0\n")
    line = sources(released)[0]
    [ours], [own] = (explained("out", line, "--system", name) for name in ("rescored", "smt"))
    assert table(ours)["LM0"] == pytest.approx(table(own)["LM0"], abs=1e-4)
    assert table(ours).keys() == table(own).keys()  # a network without weight is not run
