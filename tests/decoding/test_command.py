"""`hybrid-decoder`: switches, output formats and bad input, on a system worked out by hand."""

import gzip
import math
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.formats.markup import GivenTranslation
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from tests.support import run

INI = """\
[feature]
UnknownWordPenalty
WordPenalty
PhraseDictionaryMemory name=TM num-features=1 path=table
LexicalReordering name=LR num-features=3 type=wbe-msd-backward-fe path=reordering
Distortion
[weight]
WordPenalty0= 0
TM= 1
LR= 1 1 1
Distortion0= 1
"""
TABLE = """\
black cat ||| chat noir ||| 0.5 ||| 1-0 0-1
the ||| le ||| 1 ||| 0-0
cat ||| chat ||| 0 ||| 0-0
"""
REORDERING = "the ||| le ||| 0.1 0.1 0.8\nthe ||| le ||| 0.5 0.25 0.25\n"


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    for name, text in (("moses.ini", INI), ("table", TABLE), ("reordering", REORDERING)):
        Path(name).write_text(text)


def decode(*flags, text="the black cat\n", status=0):
    return run("hybrid-decoder", "-f", "moses.ini", *flags, stdin=text, status=status)


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "le chat noir 7th dog "),
        (["-t"], "le |0-0| chat noir |1-2| 7th |3-3| dog |4-4| "),
        (["--report-segmentation", "false", "--threads=2"], "le chat noir 7th dog "),
        (["-du"], "le chat noir 7th "),
        (["-mu", "-unknown-word-suffix", "?"], "le chat noir UNK7th? UNKdog? "),
        (["-mu", "--unknown-word-suffix=-UNK"], "le chat noir UNK7th-UNK UNKdog-UNK "),
        (["-mu", "--unknown-word-prefix=--"], "le chat noir --7th --dog "),
        (["-mu", "-unknown-word-prefix", ""], "le chat noir 7th dog "),
        (["-max-phrase-length", 1], "le black chat 7th dog "),
        (["-print-alignment-info"], "le chat noir 7th dog ||| 0-0 1-2 2-1 3-3 4-4 "),
    ],
)
def test_output_switches(flags, expected):
    assert decode(*flags, text="the black cat 7th dog\n").stdout == expected + "\n"


def test_a_list_on_standard_output_replaces_the_translations():
    details = ["-include-segmentation-in-n-best", "-print-alignment-info-in-n-best"]
    assert decode("-n-best-list", "-", 1, "-start-translation-id", 5, *details).stdout == (
        "5 ||| le chat noir  ||| LR= -0.693147 0 0 Distortion0= 0 WordPenalty0= -3 TM= -0.693147"
        " ||| -1.38629 ||| 0=0 1-2=1-2 ||| 0-0 1-2 2-1 \n"
    )


def test_the_total_counts_hidden_features_and_floored_scores():
    edit("moses.ini", "type=", "tuneable-components=0,1,1 type=")
    decode("-n-best-list", "list.gz", 1, text="the cat sleeps\n")
    [(_, best, *_)] = read_nbest("list.gz")
    assert best.dense == (0, 0, 0, -3, -100)
    assert best.total == pytest.approx(math.log(0.5) - 200, abs=1e-3)


def test_weights_are_shown_without_the_models():
    Path("table").unlink()
    assert decode("-show-weights", "-weight-overwrite", "TM= -0.5 LR= 2 x 3").stdout == (
        "LR= 2.000000 1.000000 3.000000\nDistortion0= 1.000000\nUnknownWordPenalty0 UNTUNEABLE\n"
        "WordPenalty0= 0.000000\nTM= -0.500000\n"
    )


def test_switches_override_the_ini():
    edit("moses.ini", "[weight]", "[distortion-limit]\n0\n[weight]")
    reward_jumps = ["-weight-overwrite", "Distortion0= -1"]
    assert decode(*reward_jumps).stdout == "le chat noir \n"
    assert decode(*reward_jumps, "-dl", -1).stdout == "chat noir le \n"


def test_a_short_form_in_the_ini_is_ignored_as_by_moses():
    edit("moses.ini", "[weight]", "[dl]\n0\n[weight]")
    result = decode("-weight-overwrite", "Distortion0= -1")
    assert result.stdout == "chat noir le \n"
    assert result.stderr.count("moses.ini:8: [dl] is ignored") == 1


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "  \n").replace(" ", "\t").rstrip("\n").encode(),
    ],
    ids=["gzip", "utf-16", "windows", "tabs"],
)
def test_the_spelling_of_the_files_does_not_matter(spell):
    flags = ["-n-best-list", "-", 5, "-print-alignment-info-in-n-best"]
    expected = decode(*flags).stdout
    for file in map(Path, ("moses.ini", "table", "reordering")):
        file.write_bytes(spell(file.read_text()))
    assert decode(*flags, text=spell("the black cat\n")).stdout == expected


def test_lines_and_bytes_survive():
    result = decode(text=b"the\n\ncaf\xe9 the\xc2\xa0cat\n")
    assert result.stdout_bytes == b"le \n\ncaf\xe9 the\xc2\xa0cat \n"
    assert "not UTF-8, first on line 3" in result.stderr
    assert decode(text="").stdout == ""


def test_likely_mistakes_are_warned_of():
    edit("reordering", "0.8\n", "0.8\n\n")
    edit("moses.ini", "TM= 1\n", "")
    warnings = decode(text="THE BLACK CAT|NN IS the\n").stderr
    assert "80% of the input's words are not in the phrase table" in warnings
    assert "to Moses it divides factors" in warnings
    assert "reordering: skipped 1 blank line" in warnings
    assert "TM has no weights" in warnings


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("moses.ini", "Distortion\n", "OpSequenceModel path=x\n", "moses.ini:6: OpSequenceModel"),
        ("moses.ini", "Memory", "Compact", "PhraseDictionaryCompact"),
        ("moses.ini", "wbe-", "hier-", "'hier'"),
        ("moses.ini", "-fe ", "-fe-collapseff ", "'collapseff'"),
        ("moses.ini", "path=table", "path=table output-factor=0,1", "output-factor=0,1"),
        ("moses.ini", "Distortion\n", "Distortion\nDistortion\n", "a second Distortion"),
        ("moses.ini", "[weight]", "[mapping]\n0 T 0\n0 G 0\n[weight]", "a generation step"),
        ("moses.ini", "[weight]", "[search-algorithm]\n3\n[weight]", "[search-algorithm] 3"),
        ("moses.ini", "[weight]", "[mira]\n1\n[weight]", "[mira]"),
        ("moses.ini", "TM= 1", "TM= 1\nTM_news= 1", "sparse"),
        ("table", "1 ||| 0-0", "1 ||| 0-0 ||| 1 1 1 ||| news 1", "table:2: "),
    ],
)
def test_what_is_not_supported_is_refused_by_name(name, old, new, named):
    edit(name, old, new)
    message = decode(status=2).stderr
    assert named in message
    assert "--moses" in message


@pytest.mark.parametrize("name", ["old-format", "several-models", "two-feature-sections"])
def test_other_systems_are_sent_to_moses(shared, name):
    result = run("hybrid-decoder", "-f", shared / f"wild/{name}.ini", stdin="a\n", status=2)
    assert "--moses" in result.stderr


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("moses.ini", "path=table", "path=lost", "moses.ini:4: lost was not found"),
        ("moses.ini", "TM= 1", "TM= 1 2", "moses.ini:9: [weight] gives TM 2 weight(s)"),
        ("moses.ini", "TM= 1", "TM= nan", "no finite number"),
        ("moses.ini", "TM= 1", "LM0= 1", "names LM0, but there is no such feature"),
        ("moses.ini", "num-features=3", "num-features=6", "num-features= should be 3"),
        ("moses.ini", "num-features=1", "num-features=1000000000", "over the limit of 100,000"),
        ("moses.ini", "[weight]", "[stack]\n1000000000\n[weight]", "moses.ini:8: [stack] takes"),
        ("moses.ini", "path=reordering", "path=table", "table:1: 4 field(s)"),
        ("table", TABLE, "a ||| b ||| 1 1\n", "num-features=1, but"),
        ("table", "0.5", "-0.7", "table:1: the score -0.7 in column 0 (from 0) is negative"),
        ("table", "1-0", "2-0", "table:1: the link 2-0 lies outside"),
        ("table", TABLE, "", "table:1: the file is empty"),
        ("reordering", REORDERING, "", "reordering:1: the file is empty"),
        ("reordering", REORDERING, "\n", "reordering:1: the file is empty"),
        ("reordering", "0.25 0.25", "0.5", "reordering:2: 2 scores, but this type has 3"),
        ("reordering", "0.8", "nan", "reordering:1: the score 'nan' is not a number"),
    ],
)
def test_a_bad_system_is_refused_and_nothing_is_written(name, old, new, message):
    edit(name, old, new)
    flags = ["-n-best-list", "list", 1, "-print-alignment-info-in-n-best"]
    assert message in decode(*flags, status=2).stderr
    assert {file.name for file in Path().iterdir()} == {"moses.ini", "table", "reordering"}


@pytest.mark.parametrize(
    ("flags", "text", "message"),
    [
        (["-s", "many"], "the", "-stack takes a whole number"),
        (["-cbp", 0], "the", "-cube-pruning-pop-limit takes a whole number from 1"),
        (["-b", 2], "the", "-beam-threshold takes a number from 0 to 1"),
        (["-s", 10**9], "the", "-stack takes a whole number from 0 to 1,000,000"),
        (["-cbp", 10**9], "the", "from 1 to 1,000,000"),
        (["-n-best-list", "-", 10**9], "the", "from 1 to 100,000"),
        (["-n-best-factor", 10**9], "the", "from 0 to 100,000"),
        (["-threads", 10**9], "the", "from 1 to 4,096"),
        pytest.param(["-max-words", 10**4], "a " * 5001, "decoder's limit of 5,000", id="long"),
        ([], "the\n<SEG id=4> the </SEG>", "standard input:2: the built-in decoder does not"),
        ([], '<dlt type="cbtm"/> the', "<dlt> tags"),
        (["-dl"], "the", "-distortion-limit takes one value"),
        (["-tt"], "the", "-report-segmentation-enriched is not supported"),
        (["-n-best-list", "list"], "the", "takes a file, a size"),
        (["-n-best-list", "table", 5], "the", "this output is also an input"),
        (["-weight-overwrite", "0.5"], "the", "takes names and values"),
        (["-i", "lost"], "the", "lost: cannot be read"),
        (["-max-words", 2], "the\nthe black cat", "standard input:2: 3 words"),
        ([], "the\na ||| b", "standard input:2: the input holds |||"),
    ],
)
def test_bad_usage_is_refused(flags, text, message):
    assert message in decode(*flags, text=text, status=2).stderr


def test_the_limits_hold_in_python_too():
    with pytest.raises(InputError, match="from 1 to 100,000"):
        BuiltinDecoder("moses.ini").decode([("the",)], size=10**9)
    with pytest.raises(InputError, match="from 1 to 4,096"):
        BuiltinDecoder("moses.ini", threads=10**9)


def test_huge_numbers_that_only_lift_a_cap_cost_nothing():
    edit("moses.ini", "path=table", "path=table table-limit=1000000000000")
    flags = ["-max-phrase-length", 10**9, "-max-trans-opt-per-coverage", 10**9, "-dl", 10**9]
    assert decode(*flags).stdout == "le chat noir \n"


def test_an_ini_is_required():
    assert "-f FILE" in run("hybrid-decoder", status=2).stderr
    assert "-f FILE" in run("hybrid-decoder", "moses.ini", status=2).stderr


@pytest.mark.parametrize(
    ("switch", "answer"),
    [
        ("--help", "Usage: hybrid-decoder -f moses.ini"),
        ("--version", f"version {version('phrase-scorer')}\n"),
        ("-show-weights", "TM= 1.000000\n"),
    ],
)
def test_quick_questions_do_not_load_the_compiler(switch, answer):
    program = (
        "import sys; from phrase_scorer.cli.hybrid_decoder import main; "
        "main(standalone_mode=False); assert 'numba' not in sys.modules"
    )
    command = [sys.executable, "-c", program, "-f", "moses.ini", switch]
    assert answer in subprocess.run(command, capture_output=True, check=True, text=True).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dog ||| x ||| -0.1", "table:4: the score -0.1 "),
        ("dog ||| x ||| 0.1 ||| 0-0 ||| 1 1 1 ||| news 1", "table:4: .* sparse features"),
    ],
)
def test_a_line_that_cannot_be_used_is_refused_only_when_it_is_needed(line, message):
    Path("table").write_text(f"{TABLE}{line}\n")
    decoder = BuiltinDecoder("moses.ini")
    assert decoder.decode_sentence(("the",))[0].words == ("le",)
    with pytest.raises(InputError, match=message):
        decoder.decode_sentence(("dog",))


def test_a_string_is_not_taken_for_a_list_of_words():
    with pytest.raises(TypeError, match="split"):
        BuiltinDecoder("moses.ini").decode(["the cat"])


@pytest.mark.parametrize(
    ("targets", "is_used"),
    [(["noir", "chat"], True), (["noir", "félin"], False), (["chat", "chat"], False)],
)
def test_a_phrase_over_two_forced_spans_must_hold_both_translations(targets, is_used):
    forced = [GivenTranslation(at, at + 1, (target,)) for at, target in enumerate(targets)]
    found = BuiltinDecoder("moses.ini").derive(("black", "cat"), None, 9, forced)
    assert any(len(each.pairs) == 1 for each in found) == is_used
