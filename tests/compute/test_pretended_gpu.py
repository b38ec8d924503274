"""Our own networks on a pretended GPU. tests/pretrained does the same for pretrained ones."""

import pytest
import torch

import phrase_scorer
from moses_bridge.core.errors import RunError
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.io.writing import write_lines
from phrase_scorer.models.architectures import ARCHITECTURES
from phrase_scorer.models.model_folder import WEIGHTS
from phrase_scorer.models.storage import load_model, load_tensors
from phrase_scorer.report.vectors import phrase_vectors, word_vectors
from tests.pretended_gpu import pretended_gpu
from tests.promises.support import FROZEN, assert_alike, assert_as_expected, text_of, unpack
from tests.promises.test_stored_work import train_and_score
from tests.support import SAMPLE
from tests.training.commands import small_settings

SOURCES = ["a b c", "b a", "c", "a a b c"]


@pytest.fixture(autouse=True)
def _text():
    write_lines("source", SOURCES)
    write_lines("target", [line[::-1].upper() for line in SOURCES])


def on_both(work):
    on_cpu = work("cpu")
    with pretended_gpu():
        return work("cuda"), on_cpu


def train(architecture, device, folder=None, **settings):
    files = {"source": "source", "target": "target", "dev_source": "source", "dev_target": "target"}
    settings = small_settings(architecture, 4) | {"updates": 2, "subwords": 0} | settings
    options = {"set": settings, "threads": 1, "device": device}
    return phrase_scorer.train(architecture, folder or device, **files, **options)


def translated(models, device, **options):
    phrase_scorer.translate(models, "source", "list", nbest=2, device=device, **options)
    return text_of("list")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(2),
        lambda there: torch.cat([there, torch.ones(2)]),
        lambda there: torch.ones(2)[there.long()],
        lambda there: torch.nn.functional.linear(there, there[None], torch.zeros(1)),
        lambda there: torch.nn.Parameter(there).detach()[:1].numpy(),
        lambda there: there.multinomial(1, generator=torch.Generator()),
        lambda there: torch.randperm(2, generator=torch.Generator("cuda")),
    ],
)
def test_it_fails_where_cuda_would(mistake):
    with pretended_gpu():
        there = torch.ones(2).to("cuda")
        assert (there[torch.tensor([1])] + torch.tensor(2)).cpu().numpy() == [3]
        with pytest.raises((RuntimeError, TypeError), match=r"device|numpy"):
            mistake(there)


# Each architecture is trained once, so the other layers and optimisers are shared out among them.
OTHER_SETTINGS = {
    "cho": {"class_size": 2, "frequent_words": 2, "sampled_words": 1, "optimiser": "adam"},
    "seq2seq": {"optimiser": "adadelta", "initialisation": "gaussian"},
    "transformer": {"quick_dropout": False},  # its masks are only for a CPU
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_training_scoring_and_search_agree_with_the_cpu(architecture):
    settings = {"optimiser": "sgd", "learning_rate": 0.5} | OTHER_SETTINGS.get(architecture, {})
    folders = on_both(lambda device: train(architecture, device, **settings))
    torch.testing.assert_close(*(load_tensors(f / WEIGHTS)[0] for f in folders), atol=2e-3, rtol=0)
    files = {"source": "source", "target": "target"}
    on_gpu, on_cpu = on_both(lambda device: phrase_scorer.score_text("cpu", **files, device=device))
    assert on_gpu.sentences == pytest.approx(on_cpu.sentences, abs=1e-4)
    if architecture != "cslm":
        assert_alike(*on_both(lambda device: translated("cpu", device)))


def test_the_default_optimiser_learns_in_bfloat16_as_on_the_cpu():
    def dev_loss(device):
        folder = train("cslm", device, updates=33, epochs=33, precision="bfloat16")
        return float(text_of(folder / "learning-curve.tsv").split()[-1])

    on_gpu, on_cpu = on_both(dev_loss)
    assert on_gpu == pytest.approx(on_cpu, rel=0.05)


@pytest.mark.parametrize("sample", [False, True])
def test_an_ensemble_searches_as_on_the_cpu(sample):
    members = [FROZEN / "models-1" / name for name in ("rnnsearch", "transformer")]
    options = {"sample": sample, "alignments": True}
    assert_alike(*on_both(lambda device: translated(members, device, **options)))


def test_a_checkpoint_of_the_cpu_resumes_and_a_table_is_scored():
    unpack("partial-phrase-model-1")
    with pretended_gpu():
        assert "Resuming training" in train_and_score("--device", "cuda").stderr
    assert_as_expected("scored")


def test_a_whole_system_translates_as_on_the_cpu():
    unpack("export-1")
    lines = text_of(SAMPLE / "dev.en").splitlines()[4:5]

    def scores(device):
        [candidates] = phrase_scorer.load("shipped", device=device).candidates(lines)
        return "\n".join(f"{candidate.text} {candidate.score:f}" for candidate in candidates)

    assert_alike(*on_both(scores))


def test_inspection_finds_the_cpus_vectors():
    folder, phrases = train("cho", "cpu"), [tuple(line.split()) for line in SOURCES]

    def vectors(device):
        model = load_model(folder, device)
        return [phrase_vectors(model, phrases), word_vectors(model, 3)[1]]

    torch.testing.assert_close(*on_both(vectors))


def test_search_takes_batches_that_fit_the_memory_and_halves_them_if_they_do_not(caplog):
    model = train("rnnsearch", "cpu")
    write_lines(
        "source", [" ".join(f"{n:b}").replace("0", "a").replace("1", "b") for n in range(32)]
    )
    expected = translated(model, "cpu")
    for total, overflows in ((16 << 30, True), (8 << 20, False)):
        with pretended_gpu(total) as memory:
            memory.largest = 8000
            assert_alike(translated(model, "cuda"), expected)
        assert bool(memory.refusals) == overflows
    assert "batches are smaller" in caplog.text
    assert len(list(read_nbest("list"))) == 64


@pytest.mark.parametrize(("largest", "cause"), [(0, "model's weights"), (2000, "a single line")])
def test_too_little_memory_is_named(largest, cause):
    model = train("rnnsearch", "cpu")
    with pretended_gpu() as memory, pytest.raises(RunError, match=cause):
        memory.largest = largest
        translated(model, "cuda", beam=500)
