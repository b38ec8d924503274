"""Where bytes become characters they must be decodable. Elsewhere they are copied and matched."""

import gzip
import shutil
from pathlib import Path

import pytest

import phrase_scorer
from tests.promises.support import unpack
from tests.support import ROOT, run

LANGUAGES = "--source-lang en --target-lang fr"


@pytest.fixture(autouse=True)
def _files():
    shutil.copytree(ROOT / "tests" / "faults" / "latin1", ".", dirs_exist_ok=True)
    shutil.copytree(ROOT / "tests" / "frozen" / "models-1" / "rnnsearch", "model")
    shutil.copy(ROOT / "tests" / "frozen" / "text-pipeline-1.json", "pipeline.json")
    lines = Path("l.fr").read_text("latin-1").splitlines()
    Path("utf8.fr").write_text("\n".join(lines), "utf-8")
    Path("l.table").write_text("".join(f"the ||| {line} ||| 1\n" for line in lines), "latin-1")
    entries = (f"{number} ||| {line} ||| F0= 1 ||| 1\n" for number, line in enumerate(lines))
    Path("l.nbest").write_text("".join(entries), "latin-1")


@pytest.mark.parametrize(
    "command",
    [
        "hybrid-mt evaluate l.fr --ref utf8.fr",
        "hybrid-mt evaluate utf8.fr --ref l.fr",
        "hybrid-mt evaluate --nbest l.nbest --ref utf8.fr",
        f"hybrid-mt build --source l.en --target l.fr --raw {LANGUAGES} -o out",
        "hybrid-mt build --source l.en --target l.fr --units characters -o out",
        "hybrid-mt train --arch cho --source l.en --target l.fr -o out",
        "hybrid-mt score --model model --source l.en --target l.fr",
        "hybrid-mt translate --model model --source l.fr -o out",
        "hybrid-mt tokenise --pipeline pipeline.json --source l.fr",
        "hybrid-mt inspect --model model --table l.table -o out",
        "phrase-score l.table -o out",
        "phrase-score l.table --model model -o out",
        "rescore-nbest l.nbest --source l.en --model model -o out",
        "tune-weights --nbest l.nbest --ref utf8.fr -o out",
    ],
)
def test_the_error_names_the_line_and_the_option(command):
    message = run(*command.split(), status=2).stderr
    assert ":1: the line holds bytes that are not UTF-8" in message
    assert "--encoding" in message
    assert not Path("out").is_file()


def test_the_named_encoding_gives_the_clean_files_scores():
    Path("marked.fr").write_text(Path("utf8.fr").read_text("utf-8"), "utf-8-sig")
    result = phrase_scorer.evaluate("l.fr", "marked.fr", metric="chrf", encoding="latin-1")
    assert result.systems[0].scores["chrF2"].score == 100


def test_a_hybrid_system_refuses_to_translate_them():
    unpack("export-1")
    result = run("hybrid-mt", "translate", "--model=shipped", "--source=l.fr", status=2)
    assert "l.fr:1: the line holds bytes that are not UTF-8" in result.stderr


def test_a_system_of_tokens_keeps_the_bytes():
    run("hybrid-mt", "build", "--source=l.en", "--target=l.fr", "--alignment=l.al", "-o", "out")
    assert b"window ||| fen\xeatre" in gzip.decompress(Path("out/phrase-table.gz").read_bytes())
    translated = run("hybrid-decoder", "-f", "out/moses.ini", stdin=b"the window caf\xe9\n")
    assert b"fen\xeatre caf\xe9" in translated.stdout_bytes
