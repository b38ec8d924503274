"""Shards in one process: their order, and what survives a failure."""

import errno
import gzip
import itertools
import os
import pickle
import shutil
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.io.blocks import Block, recut
from moses_bridge.sharding.shard_writer import ShardResult, ShardWriter, open_shard_writer
from moses_bridge.sharding.shards import Shard, Threads, run_shards
from phrase_scorer import InputError, LanguageModelScorer, Weights, rescore_nbest
from tests.sharding.support import MODELS, NBEST, SOURCE, TABLE, Length
from tests.support import run
from tests.tables.support import contents


@given(st.lists(st.text("ab", max_size=6), max_size=12), st.data())
def test_cuts_depend_on_the_text_alone(lines, data):
    lines = [f"{line}\n" for line in lines]
    size, done = data.draw(st.integers(1, 15)), data.draw(st.integers(0, len(lines)))
    ends = sorted({0, len(lines), *data.draw(st.sets(st.integers(0, len(lines))))})
    blocks = [Block.at(a + 1, "".join(lines[a:b])) for a, b in itertools.pairwise(ends)]
    expected, start, text = [], done + 1, ""
    for number, line in enumerate(lines[done:], start):
        text += line
        if len(text) >= size or number == len(lines):
            expected.append(Block(start, number + 1, text))
            start, text = number + 1, ""
    assert list(recut(blocks, size, done)) == expected


def run_numbers(work, fingerprint="same"):
    with open_shard_writer(["out"], fingerprint) as writer:
        shards = (Shard((n, n + 1), n) for n in range(writer.done + 1, 7))
        work.scorers = ()
        run_shards(work, shards, Threads(2), writer, lambda lines: None)


@pytest.mark.parametrize(
    ("fingerprint", "expected"),
    [("same", "old1 new2 old3 old4 old5 old6 "), ("other", "new1 new2 new3 new4 new5 new6 ")],
)
def test_shards_that_finished_out_of_turn_survive(monkeypatch, fingerprint, expected):
    set_aside, waiting, all_stored = ShardWriter.set_aside, {3, 4, 5, 6}, threading.Event()

    def set_aside_and_tell(writer, span, result):
        set_aside(writer, span, result)
        waiting.discard(span[0])
        if not waiting:
            all_stored.set()

    def fail_in_the_second_shard_once_all_others_are_done(number):
        if number == 2:
            assert all_stored.wait(120)
            raise MemoryError
        return ShardResult([b"old%d " % number], {})

    monkeypatch.setattr(ShardWriter, "set_aside", set_aside_and_tell)
    with pytest.raises(MemoryError):
        run_numbers(fail_in_the_second_shard_once_all_others_are_done)
    run_numbers(lambda number: ShardResult([b"new%d " % number], {}), fingerprint)
    assert Path("out").read_text() == expected
    assert os.listdir() == ["out"]  # noqa: PTH208


def test_the_earliest_fault_is_reported_whichever_is_found_first():
    later_found = threading.Event()

    def work(number):
        if number == 1:
            later_found.wait(60)
        later_found.set()
        raise InputError(f"fault {number}")

    with pytest.raises(InputError, match="fault 1"):
        run_numbers(work)


def test_a_bad_line_is_reported_before_a_later_truncation():
    lines = contents(TABLE).splitlines(keepends=True)[:4000]
    lines[1000] = b"a ||| b\n"
    Path("table").write_bytes(gzip.compress(b"".join(lines))[:-100])
    result = run("phrase-score", "table", "--model", MODELS / "phrase", "--threads", 4, status=2)
    assert "table:1001: 2 field(s)" in result.stderr


class Scaled(LanguageModelScorer):
    factor = 1

    def score(self, pairs):
        return self.factor * super().score(pairs)


def test_a_language_model_vouches_only_for_what_it_knows():
    file, pairs = shutil.copy(NBEST.with_name("lm.arpa.gz"), "lm.gz"), [((), ("le", "fichier"))]
    plain, orphan, scaled = (kind(file, "L0") for kind in [LanguageModelScorer] * 2 + [Scaled])
    scaled.factor = 100
    assert pickle.loads(pickle.dumps(scaled)).score(pairs) == 100 * plain.score(pairs)
    assert (len(plain.fingerprint), scaled.fingerprint) == (64, None)
    Path(file).unlink()
    assert orphan.fingerprint is None
    assert rescore_nbest(NBEST, SOURCE, [orphan], output="out").sentences == 250


def rescore(scorer, nbest=NBEST, output="out.gz", **options):
    options = {"best": "best", "average": ["Length"]} | options
    return rescore_nbest(nbest, SOURCE, [scorer], output=output, **options)


def fill_the_disk_after(writes, monkeypatch, job):
    count, sync = itertools.count(), os.fsync

    def sync_or_fail(descriptor):
        if next(count) >= writes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*(out|best)"):
        patch.setattr(os, "fsync", sync_or_fail)
        job()


@pytest.mark.parametrize("writes", [0, 9, 10, 11, 39])
def test_rescoring_does_only_what_is_left_after_a_full_disk(monkeypatch, writes):
    unbroken = rescore(everything := Length(), output="whole.gz", best="whole")
    Path("best").write_text("earlier")
    fill_the_disk_after(writes, monkeypatch, lambda: rescore(Length()))
    assert (Path("out.gz").exists(), contents("best")) == (False, b"earlier")
    assert rescore(rest := Length()) == unbroken
    assert (contents("out.gz"), contents("best")) == (contents("whole.gz"), contents("whole"))
    assert (rest.sources < everything.sources) == (writes > 0)
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("change", ["list", "scorer", "nameless", "weights", "best"])
def test_rescoring_starts_again_after_any_change(monkeypatch, change):
    Path("list").write_bytes(contents(NBEST))
    fill_the_disk_after(20, monkeypatch, lambda: rescore(Length(), "list"))
    scorer, options = Length(), {}
    match change:
        case "list":
            Path("list").write_bytes(contents(NBEST).replace(b" le ", b" la "))
        case "scorer":
            scorer.fingerprint = "another"
        case "nameless":
            scorer.fingerprint = None
        case "weights":
            options = {"average": [], "ini": NBEST.with_name("moses.ini")}
            options["weights"] = Weights({"Length": [1]})
        case "best":
            options = {"best": "best.gz"}
    rescore(scorer, "list", **options)
    assert len(scorer.sources) == len(set(SOURCE.read_text().splitlines()))


@pytest.mark.parametrize(
    "command",
    [["phrase-score", TABLE], ["rescore-nbest", NBEST, "--source", SOURCE]],
    ids=lambda command: command[0],
)
def test_a_changed_model_is_noticed(monkeypatch, command):
    def fail():
        fill_the_disk_after(6, monkeypatch, score_in_this_process)

    def score_in_this_process():
        with monkeypatch.context() as patch:
            patch.setattr("phrase_scorer.cli.running.reporting", lambda quiet: nullcontext())
            run(*command)

    command = [*command, "--model", shutil.copytree(MODELS / "cho", "model"), "-o", "out"]
    fail()
    assert "Resuming after line" in run(*command).stderr
    before = contents("out")
    fail()
    shutil.rmtree("model")
    shutil.copytree(MODELS / "phrase", "model")
    assert "Resuming" not in run(*command).stderr
    assert contents("out").splitlines()[0] != before.splitlines()[0]
