"""A decoder that stays loaded: threads, memory, forced translations, and answering a pipe."""

import gc
import os
import select
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import Weights
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.markup import GivenTranslation
from tests.decoding.small_system import FOLDER
from tests.support import SAMPLE, SAMPLE_MODELS

SENTENCES = list(read_sentences(SAMPLE / "dev.en"))
QUICK = ["-search-algorithm", "1", "-cbp", "20"]


def test_threads_with_their_own_weights_get_the_results_of_one_after_the_files_are_gone():
    for file in (SAMPLE / "moses.ini", *SAMPLE_MODELS):
        shutil.copy(file, file.name)
    alone, shared = (BuiltinDecoder("moses.ini", flags=QUICK).load() for _ in range(2))
    for file in Path().iterdir():
        file.unlink()
    sentences, weights = SENTENCES[:60], [Weights({"LM0": [n % 6 / 5]}) for n in range(60)]
    expected = list(map(alone.decode_sentence, sentences, weights, [5] * 60))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shared.decode_sentence, sentences, weights, [5] * 60)) == expected
    assert expected[1] == next(alone.decode(sentences[1:2], weights[1], 5))
    assert expected[1] != alone.decode_sentence(sentences[1], weights[2], 5)
    assert list(Path().iterdir()) == []


def test_new_words_and_new_weights_leave_nothing_behind():
    decoder = BuiltinDecoder(FOLDER / "moses.ini").load()

    def objects_after(calls):
        for call in calls:
            decoder.decode_sentence(("see", f"new{call}"), Weights({"LM0": [call // 3 / 100]}))
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(range(30))
    assert objects_after(range(30, 330)) - before < 50


def test_a_forced_span_is_never_copied_however_long_or_unlikely():
    decoder = BuiltinDecoder(FOLDER / "moses.ini", flags=["-max-phrase-length", "1", "-b", "0"])
    forced = [GivenTranslation(1, 3, ("<term>", "x"), 0)]
    found = decoder.decode_sentence(("see", "<b>", "house"), size=99, forced=forced)
    assert {h.words for h in found} == {(verb, "<term>", "x") for verb in ("vois", "voir")}


@pytest.mark.parametrize(
    ("spans", "message"),
    [([(1, 4)], "no span of these 3"), ([(1, 1)], "no span"), ([(0, 2), (1, 3)], "overlap")],
)
def test_bad_forced_spans_are_refused(spans, message):
    forced = [GivenTranslation(*span, ("x",)) for span in spans]
    with pytest.raises(InputError, match=message):
        BuiltinDecoder(FOLDER / "moses.ini").decode_sentence(("see",) * 3, forced=forced)


@pytest.mark.parametrize("first", [b"\n", b"a\n", b"abc\n"])
def test_each_line_of_a_pipe_is_answered_before_the_next_is_sent(first):
    decoder = BuiltinDecoder(FOLDER / "moses.ini", threads=3).load()
    (source, questions), (answers, output) = os.pipe(), os.pipe()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(decoder.translate_file, f"/dev/fd/{source}", f"/dev/fd/{output}")
        try:
            for line, expected in ((first, first.split()), (b"house\r\n", [b"maison"])):
                os.write(questions, line)
                assert select.select([answers], [], [], 60)[0], "no answer"
                assert os.read(answers, 99).split() == expected
        finally:
            os.close(questions)
        running.result()
    for descriptor in (source, answers, output):
        os.close(descriptor)
