"""`phrase-score --distill`, with a teacher whose translations are known: a table of words."""

import math
import shutil
import subprocess
import sys
from collections import Counter
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import kenlm
import numpy as np
import pytest

import phrase_scorer
from moses_bridge.building.align import align
from moses_bridge.formats.alignment import encode_links
from moses_bridge.formats.ini.moses_ini import MosesIni
from tests.experiment.support import results_of, run_stages_in_process
from tests.experiment.test_own_text import SMALL
from tests.moses import moses_answer, run_moses
from tests.pairs import sentences, write_tsv
from tests.pretrained.tiny import write_model
from tests.promises.support import FROZEN
from tests.support import run, weights_in
from tests.tables.support import contents

NOUNS = {"bank": "rive", "river": "fleuve", "boat": "bateau", "door": "porte", "é": "à"}
VERBS = {"see": "voir", "reach": "gagner", "paint": "peindre", "leave": "quitter"}
TAUGHT = {"the": "la", "near": "près"} | NOUNS | VERBS
TEXT = [" ".join(words) for words in product(VERBS, ["the"], NOUNS, ["near"], NOUNS)]
OWN = [(source, target, 0.5) for source, target in TAUGHT.items() if source not in ("bank", "boat")]
OWN += [("bank", "banque", 0.8), ("bank", "rive", 0.2), ("unused", "inutile", 0.7)]
OWN += [(f"unused {number}", "inutile", 0.1) for number in range(100)]
INI = """\
[input-factors]
0
[mapping]
0 T 0
[feature]
UnknownWordPenalty
WordPenalty
Distortion
PhraseDictionaryMemory name=TM0 num-features={columns} path=table input-factor=0 output-factor=0
LexicalReordering name=RM0 num-features={size} type={kind} input-factor=0 output-factor=0 \
path=reordering
KENLM name=LM0 factor=0 path=lm.arpa order=3
[distortion-limit]
0
[weight]
UnknownWordPenalty0= 1
WordPenalty0= -0.1
Distortion0= 0.3
TM0= {weights}
RM0= {turns}
LM0= 0.2
"""
COMMAND = "table --ini moses.ini --model teacher/moses.ini --distill more.en --threads 1"


def write_system(folder, pairs, further="", kind="msd-bidirectional-fe", size=6):
    (folder := Path(folder)).mkdir(exist_ok=True)
    heads = sorted((f"{source} ||| {target} ||| ", p) for source, target, p in pairs)
    table = (f"{head}{p} 0.5 {p} 0.5{further} ||| 0-0 ||| 2 2 1\n" for head, p in heads)
    (folder / "table").write_text("".join(table))
    (folder / "reordering").write_text("".join(f"{h}{' 0.3' * size}\n" for h, _ in heads))
    (folder / "text").write_text("".join(f"{target} x\n" for _, target, _ in pairs))
    phrase_scorer.build_language_model(folder / "text", folder / "lm.arpa", order=3)
    columns = 4 + len(further.split())
    weights = {"weights": " 0.2" * columns, "turns": " 0.01234" * size}
    ini = INI.format(columns=columns, size=size, kind=kind, **weights)
    (folder / "moses.ini").write_text(ini.replace("path=", f"path={folder.absolute()}/"))


def word_for_word(source, target, **options):
    return encode_links([(n, n) for n in range(length)] for length in source.lengths)


@pytest.fixture(autouse=True)
def _systems(monkeypatch):
    monkeypatch.setattr("moses_bridge.distilling.distilled_system.align", word_for_word)
    write_system(".", OWN)
    write_system("teacher", [(source, target, 1) for source, target in TAUGHT.items()])
    write("more.en", TEXT)


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def taught(line):
    return " ".join(map(TAUGHT.get, line.split()))


def distill(*options, status=0):
    return run("phrase-score", *COMMAND.split(), *options, status=status)


def rows_of(path):
    rows = [line.split(" ||| ") for line in contents(path).decode().splitlines()]
    scores = {(row[0], row[1]): list(map(float, row[2].split())) for row in rows}
    assert len(scores) == len(rows)
    return scores


def phrase_counts():
    spans = [(start, end) for start in range(5) for end in range(start + 1, 6)]
    return Counter(" ".join(line.split()[start:end]) for line in TEXT for start, end in spans)


def test_the_columns_are_those_of_counting_by_hand():
    before = {file: file.read_bytes() for file in Path().glob("*") if file.is_file()}
    distill()
    assert all(file.read_bytes() == data for file, data in before.items())
    rows, seen = rows_of("table.scored.gz"), phrase_counts()
    targets = Counter({taught(phrase): count for phrase, count in seen.items()})
    for source, target, p in OWN:
        joint = seen[source] * (TAUGHT.get(source) == target)
        new = [(joint + 2 * p) / (total + 2) for total in (targets[target], seen[source])]
        assert rows.pop((source, target)) == pytest.approx([p, 0.5, p, 0.5, *new, 1], rel=1e-5)
    assert rows.pop(("boat", "boat")) == [1, 1, 1, 1, 1e-30, 1e-30, 1]
    assert ("boat", "bateau") in rows
    for (source, target), scores in rows.items():
        p = seen[source] / (seen[source] + 2)
        assert target == taught(source)
        assert scores == pytest.approx([p, 1, p, 1, p, p, 1 / math.e], rel=1e-5)


def test_the_most_frequent_new_pairs_are_kept_and_at_most_double_the_table():
    distill()
    own, seen = {source for source, _, _ in OWN}, phrase_counts()
    new = {source for source, _ in rows_of("table.scored.gz")} - own
    assert len(OWN) / 2 < len(new) <= len(OWN)
    assert min(map(seen.get, new)) >= max(map(seen.get, seen.keys() - new - own))


def test_the_tables_are_sorted_match_each_other_and_pass_the_check():
    distill()
    for name in ("table.scored.gz", "table.scored.reordering.gz"):
        lines = contents(name).splitlines()
        assert lines == sorted(lines)
    assert list(rows_of("table.scored.gz")) == list(rows_of("table.scored.reordering.gz"))
    assert "0 error(s), 0 warning(s)" in run("hybrid-mt", "check", "moses.scored.ini").output


def test_the_language_model_is_that_of_the_teachers_translations():
    distill()
    write("taught", map(taught, TEXT))
    phrase_scorer.build_language_model("taught", "expected.arpa", order=3)
    ours, expected = map(kenlm.Model, ("table.scored.arpa.gz", "expected.arpa"))
    for line in ("voir la rive", "la banque près porte"):
        assert ours.score(line) == pytest.approx(expected.score(line))


def test_moses_follows_the_teacher_once_the_new_features_have_weight():
    text = "see the bank\nreach the boat\nunused\n"
    assert phrase_scorer.load("moses.ini").translate(["the bank"]) == ["la banque"]
    distill("--weight", 0.3)
    shown = [Path("moses.scored.ini"), *sorted(Path().glob("table.scored*")), Path("lm.arpa")]
    answer = moses_answer(
        "distilled", lambda: run_moses("moses", "-f", "moses.scored.ini", stdin=text), given=shown
    )
    ours = run("hybrid-decoder", "-f", "moses.scored.ini", stdin=text).stdout
    wanted = ["voir la rive", "gagner la bateau", "inutile"]
    assert [[line.strip() for line in each.splitlines()] for each in (answer, ours)] == [wanted] * 2


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("msd-bidirectional-fe", np.array([40.5, 0.5, 0.5] * 2) / 41.5),
        ("wbe-mslr-backward-fe", np.array([40.5, 0.5, 0.5, 0.5]) / 42),
        ("monotonicity-forward-fe", np.array([40.5, 0.5]) / 41),
    ],
)
def test_new_pairs_get_the_systems_own_kind_of_reordering(kind, expected):
    write_system(".", OWN, kind=kind, size=len(expected))
    distill()
    assert rows_of("table.scored.reordering.gz")["boat", "bateau"] == pytest.approx(expected, 1e-5)


def test_a_further_column_keeps_its_value_and_no_reordering_line_is_doubled():
    write_system(".", OWN, further=" 2.718")
    with Path("reordering").open("a") as table:
        table.write("boat ||| bateau ||| 0.1 0.1 0.8 0.1 0.1 0.8\n")
    distill()
    rows = rows_of("table.scored.gz")
    assert rows.pop(("boat", "boat"))[4] == 1 and {scores[4] for scores in rows.values()} == {2.718}
    assert rows_of("table.scored.reordering.gz")["boat", "bateau"][2] == 0.8


def test_dev_lines_and_unusable_ones_are_left_out_and_counted():
    write("more.en", [*TEXT, "", "the " * 81, "see a|b"])
    write("dev.en", [f"{line}\t{taught(line)}" for line in TEXT if "boat" in line])
    said = distill("--leave-out", "dev.en").stderr
    assert "gave 64 pairs. Left out: 36 line(s) of a dev or test set, and 3 that" in said
    assert b"bateau" not in contents("table.scored.gz") + contents("table.scored.arpa.gz")


def test_a_network_also_translates_recombined_lines_but_no_part_of_a_dev_line(monkeypatch):
    asked = []

    def word_by_word(_, requests):
        asked.extend(texts := [request.text for request in requests])
        return [SimpleNamespace(text=taught(text)) for text in texts]

    monkeypatch.setattr("phrase_scorer.Translator.translate_requests", word_by_word)
    write("more.en", ["see the bank near é", "paint the bank near door", "leave é bank the boat"])
    write("dev.en", ["leave é bank the boat"])
    options = {"ini": "moses.ini", "distill": "more.en", "leave_out": "dev.en"}
    phrase_scorer.score_table("table", model=FROZEN / "models-1/rnnsearch", **options)
    assert sorted(asked) == [
        f"{verb} the bank near {noun}" for verb in ("paint", "see") for noun in ("door", "é")
    ]


def test_the_text_may_be_a_catalogue():
    distill()
    write("more.pot", (f'msgid "{line}"\nmsgstr ""\n' for line in TEXT))
    options = {"ini": "moses.ini", "ini_out": "new.ini", "model": "teacher/moses.ini"}
    phrase_scorer.score_table("table", "new.gz", distill="more.pot", **options)
    assert contents("new.gz") == contents("table.scored.gz")


@pytest.mark.parametrize("then_scored", [False, True])
@pytest.mark.parametrize("is_useless", [False, True])
def test_tuning_keeps_a_good_teacher_and_bars_a_useless_one(is_useless, then_scored):
    truth = TAUGHT | {"bank": "banque", "boat": "boat"} if is_useless else TAUGHT
    if is_useless:
        wrong = zip(TAUGHT, reversed(TAUGHT.values()), strict=True)
        write_system("teacher", [(source, target, 1) for source, target in wrong])
    write("dev.en", dev := TEXT)
    write("dev.fr", references := [" ".join(map(truth.get, line.split())) for line in dev])
    distill()
    ini = "moses.scored.ini"
    if then_scored:
        ini = phrase_scorer.score_table(
            "table.scored.gz", model=FROZEN / "models-1/phrase", ini=ini
        ).ini
    options = f"--ini {ini} --source dev.en --ref dev.fr -o tuned.ini --rounds 6"
    said = run("tune-weights", *options.split(), "--nbest-size", 10).stderr
    assert ("What the teacher added has not earned its weight" in said) == is_useless
    assert phrase_scorer.load("tuned.ini").translate(dev) == references
    assert (weights_in(MosesIni.read("tuned.ini"))["TM0"][6] == 10) == is_useless


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("table input-factor=0", "table input-factor=1", "TM0: --distill needs plain words"),
        ("bidirectional-fe", "bidirectional-f", "RM0: --distill needs a reordering table of pairs"),
        ("Distortion\n", "Distortion\nPhraseDictionaryMemory num-features=4 path=table\n", "one p"),
        ("[weight]", "[inputtype]\n2\n[weight]", "needs plain text as input"),
    ],
)
def test_a_system_that_cannot_be_served_is_refused_before_any_work(old, new, cause):
    Path("moses.ini").write_text(Path("moses.ini").read_text().replace(old, new))
    before = set(Path().iterdir())
    assert cause in distill(status=2).stderr
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("file", "data", "cause"),
    [
        ("more.en", b"see the bank\n\xff\n", "more.en:2: the line holds bytes"),
        ("more.en", b"Eine Katze im Haus\n" * 60, "another language, case or tokenisation"),
        ("more.en", b"\n\n", "no line of this text gave a pair"),
        ("table", b"a ||| b ||| 1 1 1 1\nc ||| d ||| 1 -1 1 1\n", "table:2: the score -1"),
        ("table", b"a ||| b ||| 1\n", "needs Moses's four usual scores"),
        ("reordering", b"a ||| b ||| 1\n", "reordering:1: 1 scores"),
        ("reordering.minlexr", b"", "needs the reordering table as text"),
    ],
)
def test_bad_files_are_refused(file, data, cause):
    Path(file).write_bytes(data)
    assert cause in distill(status=2).stderr
    assert not list(Path().glob("*scored*"))


def test_a_teacher_for_other_languages_is_refused():
    write_tsv("pairs.tsv", sentences())
    for folder, target in (("raw", "fr"), ("other", "de")):
        options = {"source_lang": "en", "target_lang": target, "raw": True, "columns": "1,2"}
        phrase_scorer.build_from_pairs("pairs.tsv", folder, **options)
    write("more.en", [source for source, _ in sentences()])
    options = {"ini": "raw/moses.ini", "model": "other/moses.ini", "distill": "more.en"}
    with pytest.raises(phrase_scorer.InputError, match="en to de, and the system en to fr"):
        phrase_scorer.score_table("raw/phrase-table.gz", **options)


def test_other_options_and_the_teachers_files_are_refused_as_outputs():
    assert "--distill cannot go with --keep" in distill("--keep", 0.5, status=2).stderr
    before = Path("teacher/table").read_bytes()
    distill("-o", "teacher/table", status=2)
    assert Path("teacher/table").read_bytes() == before


def test_dask_workers_write_the_same_files():
    distill()
    distill("--workers", 1, "-o", "dask.gz", "--ini-out", "dask.ini")
    assert contents("dask.gz") == contents("table.scored.gz")


def test_a_pretrained_teacher_writes_like_the_table(monkeypatch):
    write_model("marian", "marian")
    monkeypatch.setattr(
        "phrase_scorer.pretrained.families.Family.texts",
        lambda _, ids: ["Voir l'eau, vite."] * len(ids),
    )
    write("more.en", ["see the é near the bank"] * 3)
    languages = {"source_lang": "en", "target_lang": "fr"}
    phrase_scorer.score_table(
        "table", ini="moses.ini", model="hf:marian", distill="more.en", **languages
    )
    assert rows_of("table.scored.gz").keys() >= {("see the é", "voir l&apos; eau")}


def test_an_experiment_compares_the_distilled_system_and_ships_it_without_torch(monkeypatch):
    run_stages_in_process(monkeypatch)
    monkeypatch.setattr("moses_bridge.distilling.distilled_system.align", align)
    monkeypatch.setattr("phrase_scorer.translators.teacher.Teacher._is_usable", lambda _, p: all(p))
    write_tsv("pairs.tsv", sentences())
    write("more.txt", sorted({source for source, _ in sentences()}))
    settings = SMALL | {"models": SMALL["models"] | {"right-to-left": False, "cslm": False}}
    options = {"source_lang": "en", "target_lang": "fr", "preset": "demo", "set": settings}
    phrase_scorer.run_experiment(
        "out", train="pairs.tsv", raw=True, extra_source="more.txt", **options
    )
    assert "TeacherLM6" in results_of("out")["weights"]["smt+distilled"]
    learned, *held_out = (
        set(Path("out/stages", stage, "source.txt").read_text().splitlines())
        for stage in ("teach", "text.dev", "text.test-test")
    )
    assert learned and all(map(learned.isdisjoint, held_out))

    phrase_scorer.export("out", "tested", system="smt+distilled", as_tested=True)
    phrase_scorer.export("out", "rebuilt", system="smt+distilled")
    assert "TeacherLM6" in Path("rebuilt/moses.ini").read_text()
    assert "teacher" in Path("rebuilt/README.txt").read_text()
    typed = Path("out/stages/text.test-test/original.txt").read_text().splitlines()
    expected = Path("out/outputs/smt+distilled.test.txt").read_text().splitlines()
    shutil.rmtree("out")
    program = (
        f"import phrase_scorer, sys; print(phrase_scorer.load('tested').translate({typed!r})"
        f" == {expected!r}, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"
