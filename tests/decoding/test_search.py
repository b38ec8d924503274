"""The search against brute force, on systems small enough to list every derivation."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.core.errors import InputError, RunError
from moses_bridge.core.features import Weights
from moses_bridge.decoding.builtin import weighted_search
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from tests.decoding.toy import ToySystem
from tests.support import run

NO_PRUNING = ["-s", "0", "-b", "0", "-cbp", "1000000"]
REORDERING_TYPES = [
    "msd-bidirectional-fe",
    "mslr-bidirectional-fe",
    "msd-backward-f",
    "monotonicity-forward-fe",
    "leftright-bidirectional-f",
]
cases = given(
    seed=st.integers(0, 10**6),
    reordering=st.sampled_from(REORDERING_TYPES),
    order=st.integers(1, 4),
    sentence=st.lists(st.sampled_from("aabbccq"), max_size=4).map(tuple),
    limit=st.integers(-1, 3),
    algorithm=st.sampled_from("01"),
)


def brute_force(toy, sentence, limit):
    found = (toy.evaluate(sentence, steps) for steps in toy.derivations(sentence, limit))
    return sorted(found, key=lambda result: -result[2])


@cases
def test_without_pruning_the_list_is_every_derivation(
    seed, reordering, order, sentence, limit, algorithm
):
    expected = brute_force(ToySystem(seed, reordering, order), sentence, limit)
    flags = [*NO_PRUNING, "-dl", limit, "-search-algorithm", algorithm]
    flags += ["-n-best-list", "list", 10_000]
    run("hybrid-decoder", "-f", "moses.ini", *flags, stdin=" ".join(sentence) + "\n")
    found = [line.hypothesis for line in read_nbest("list")]
    assert [h.total for h in found] == pytest.approx([e[2] for e in expected], abs=1e-3)
    features = {}
    for words, values, _ in expected:
        features.setdefault(words, []).append(values)
    for hypothesis in found:
        assert abs(np.array(features[hypothesis.words]) - hypothesis.dense).max(1).min() < 1e-3


@cases
def test_a_distinct_list_has_the_best_derivation_of_each_translation(
    seed, reordering, order, sentence, limit, algorithm
):
    best = {}
    for words, _, total in brute_force(ToySystem(seed, reordering, order), sentence, limit):
        best.setdefault(words, total)
    flags = [*NO_PRUNING, "-dl", str(limit), "-search-algorithm", algorithm, "-n-best-factor", "0"]
    [found] = BuiltinDecoder("moses.ini", flags=flags).decode([sentence], Weights(), 30)
    assert len({h.words for h in found}) == len(found)
    assert [h.total for h in found] == pytest.approx(list(best.values())[:30], abs=1e-4)
    assert [h.total for h in found] == pytest.approx([best[h.words] for h in found], abs=1e-4)


@pytest.mark.parametrize("algorithm", "01")
@pytest.mark.parametrize("limit", [6, 62, -1])
def test_a_long_sentence_is_covered_once_under_the_hardest_pruning(algorithm, limit, caplog):
    ToySystem(1)
    flags = ["-dl", str(limit), "-s", "1", "-cbp", "1", "-search-algorithm", algorithm]
    decoder = BuiltinDecoder("moses.ini", flags=flags)
    sentence = tuple(f"word{position}" for position in range(150))
    [[best]] = decoder.decode([sentence], Weights({"Distortion0": [-1]}))  # it pays to jump
    assert best.words != sentence
    assert sorted(best.words) == sorted(sentence)
    assert ("looks only 62 words" in caplog.text) == (limit < 0)


@pytest.mark.parametrize("algorithm", "01")
def test_running_out_of_room_changes_nothing(algorithm, monkeypatch):
    ToySystem(2)
    flags = ["-search-algorithm", algorithm]
    decoder = BuiltinDecoder("moses.ini", flags=flags)
    sentences = [tuple("abcabcab"), tuple("cab"), tuple("ccbaabcbca")]
    expected = list(decoder.decode(sentences, size=1000))
    assert len(expected[0]) > 300
    monkeypatch.setattr(weighted_search, "_FIRST_ROOM", 8)
    assert list(BuiltinDecoder("moses.ini", flags=flags).decode(sentences, size=1000)) == expected
    monkeypatch.setattr(weighted_search, "_MOST_ROOM", 16)
    with pytest.raises(RunError, match="too large for memory"):
        list(BuiltinDecoder("moses.ini", flags=flags).decode(sentences))


def test_new_weights_choose_new_options_without_reading_the_models_again():
    Path("table").write_text("a ||| x ||| 0.9 0.1\na ||| y ||| 0.1 0.9\nb ||| z ||| 1 1\n")
    Path("moses.ini").write_text(
        "[feature]\nPhraseDictionaryMemory name=T num-features=2 path=table table-limit=1\n"
    )
    decoder = BuiltinDecoder("moses.ini")

    def translations(word, weights):
        [found] = decoder.decode([(word,)], Weights({"T": weights}), 5)
        return [hypothesis.words for hypothesis in found]

    assert translations("b", [1, 0]) == [("z",)]
    Path("table").unlink()
    assert translations("a", [1, 0]) == [("x",)]
    assert translations("a", [0, 1]) == [("y",)]


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"LM": [float("nan")]}, "finite"), ({"LM": [1, 2]}, "2 weight"), ({"No": [1]}, "no such")],
)
def test_bad_weights_are_refused(weights, message):
    ToySystem(1)
    with pytest.raises(InputError, match=message):
        list(BuiltinDecoder("moses.ini").decode([("a",)], Weights(weights)))
