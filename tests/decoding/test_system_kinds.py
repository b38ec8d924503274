"""Several tables and language models, and XML input, on made-up systems against Moses's lists."""

import random
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

from moses_bridge.checks.check_file import check_file
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.formats.markup import GivenTranslation
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from tests.decoding.toy import ToySystem, random_lm, write_arpa
from tests.moses import moses_answer, run_moses
from tests.support import run

MODELS = [Path(name) for name in ("table", "other", "reordering", "lm", "second.lm")]
PLAIN = "a b c a\nd a b\ne b q\nc c d b\n\n"
OTHER = (
    "[feature]\nPhraseDictionaryMemory name=Other num-features=1 path=other table-limit=2 "
    "input-factor=0 output-factor=0\n[weight]\nOther= 0.6\n[mapping]\n"
)
BACKOFF = "[decoding-graph-backoff]\n"
SYSTEMS = {
    "unused table": OTHER,
    "either": OTHER + "1 T 1\n",
    "both": OTHER + "0 T 1\n",
    "both, or the second": OTHER + "0 T 1\n1 T 1\n",
    "back-off": OTHER + f"1 T 1\n{BACKOFF}0\n1\n",
    "longer back-off": OTHER + f"1 T 1\n{BACKOFF}0\n3\n",
    "back-off on the first path": OTHER + f"1 T 1\n{BACKOFF}1\n0\n",
    "three language models": (
        "[feature]\nKENLM name=B path=second.lm oov-feature=1\nKENLM name=C path=lm tuneable=0\n"
        "[weight]\nB= -0.2 -0.3\nC= 0.1\n"
    ),
    "two reordering models": (
        "[feature]\nLexicalReordering name=R type=msd-bidirectional-fe num-features=6 "
        "path=reordering input-factor=0 output-factor=0\n[weight]\nR= 0.1 0.2 0 -0.1 0.3 0.2\n"
    ),
}
MARKED = [
    '<n translation="x y||new" prob="0.4||0.9">a b</n> c',
    'a<n english="w" prob="0">b</n>c <b>a</b> <br/>',
    '<n translation="z" span="1-2"/> <n translation="y" span="0"/> b c a',
    '<m translation="x x">a <n translation="w">q</n></m> b',
    '<ne translation="x" entity="7">a</ne> b <3>',
    "<wall/> a b c",
    "a <zone> b <zone> c <wall/> a </zone> <wall/> b </zone>",
    '<zone span="0-2"/> <zone span="1-3"/> a b c a',
]


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    toy, rng = ToySystem(5, order=2), random.Random(1)
    shared = [pair for pair in toy.table if rng.random() < 0.7]
    own = [(("d",), ("x",)), (("d",), ("y", "z")), (("d", "a"), ("w",)), (("e", "b"), ("x",))]
    own += [(("b", "c"), ("w", "y", "w")), *((("a",), ("z", word)) for word in "wx")]
    rows = ((" ".join(s), " ".join(t), round(rng.uniform(0.1, 1), 3)) for s, t in shared + own)
    Path("other").write_text("".join("{} ||| {} ||| {}\n".format(*row) for row in rows))
    write_arpa("second.lm", random_lm(rng, 2, "xyz"), 2)


def random_markup(rng):
    words = rng.choices("abc", k=rng.randint(3, 6))
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(words))
        span = slice(start, start + rng.randint(1, 3))
        target = " ".join(rng.choices("wxyz", k=rng.randint(1, 2)))
        given = f'<n translation="{target}" prob="{rng.uniform(0.1, 1):.2f}"> {{}} </n>'
        form = rng.choice(["<zone> {} </zone>", "{} <wall/>", given])
        words[span] = [form.format(" ".join(words[span]))]
    return " ".join(words)


def lists(nbest):
    """Each sentence's entries that copy no more unknown words than its best one does."""
    Path("list").write_text(nbest)
    found = {}
    for _, h, *_ in read_nbest("list"):
        entries = found.setdefault(h.sentence, [])
        if not entries or h.total > entries[0][1][-1] - 50:
            entries.append((h.words, [*h.dense, h.total]))
    return found


def assert_same(ours, theirs, name):
    """The totals agree rank by rank, and so does all else except in a tie at the list's end."""
    assert ours.keys() == theirs.keys(), name
    for sentence, expected in theirs.items():
        totals = [values[-1] for _, values in expected]
        assert [v[-1] for _, v in ours[sentence]] == pytest.approx(totals, abs=2e-3), name
        for words, values in expected:
            is_last = values[-1] < totals[-1] + 2e-3 and len(expected) > 1
            assert is_last or (words, pytest.approx(values, abs=1.001e-3)) in ours[sentence], name


def compare(name, cases, models=MODELS):
    """`cases` holds an ini, an input and switches by name."""

    def decode(program, ini, text, flags):
        Path("case.ini").write_text(ini)
        arguments = ["-f", "case.ini", "-n-best-list", "-", 12, *flags]
        if program == "moses":
            return run_moses(program, *arguments, stdin=text)
        assert [str(f) for f in check_file("case.ini") if f.severity != "warning"] == []
        return run(program, *arguments, "-threads", 1, stdin=text).stdout

    answers = moses_answer(
        name,
        lambda: {key: decode("moses", *case) for key, case in cases.items()},
        given=[cases, *models],
    )
    for key, case in cases.items():
        assert_same(lists(decode("hybrid-decoder", *case)), lists(answers[key]), key)
    return answers


def test_several_models_act_as_in_moses():
    base = Path("moses.ini").read_text()
    compare("several-models", {name: (base + more, PLAIN, []) for name, more in SYSTEMS.items()})


def test_binaries_and_rest_costs_act_as_in_moses():
    """With one option and one hypothesis, the estimates that rest costs change decide it all."""
    unigrams = random_lm(random.Random(2), 1) | {("w",): (-9, 0), ("x",): (-0.01, 0)}
    write_arpa("unigrams", unigrams, 1)

    def build(*options):
        run_moses("build_binary", *options, "lm", "binary")
        return b64encode(Path("binary").read_bytes()).decode()

    kinds = {"rest": ["-r", "unigrams", "probing"], "trie": ["-q", "3", "trie"]}
    given = [kinds, Path("unigrams"), Path("lm")]
    built = moses_answer("toy-binaries", lambda: {k: build(*kinds[k]) for k in kinds}, given=given)
    for kind, data in built.items():
        Path(kind).write_bytes(b64decode(data))
    base = Path("moses.ini").read_text()
    narrow = (
        base.replace("path=table", "path=table table-limit=1")
        + "[weight]\nLM= 1\nWordPenalty0= -4\n"
    )
    cases = {
        "ARPA": (narrow, PLAIN, ["-s", 1]),
        "rest": (narrow.replace("path=lm", "path=rest"), PLAIN, ["-s", 1]),
        "mixed": (base + SYSTEMS["three language models"].replace("=lm", "=trie"), PLAIN, []),
    }
    answers = compare("binaries-in-search", cases, [*MODELS, *map(Path, kinds)])
    assert answers["rest"] != answers["ARPA"]


def test_markup_acts_as_in_moses():
    rng, base = random.Random(3), Path("moses.ini").read_text()
    text = "".join(f"{line}\n" for line in [*MARKED, *(random_markup(rng) for _ in range(25))])
    modes = ("exclusive", "inclusive", "constraint", "ignore")
    cases = {mode: (base, text, ["-xml-input", mode, "-dl", 4]) for mode in modes}
    cube = ["-xi", "exclusive", "-search-algorithm", 1]
    curly = text.replace("<", "{{").replace(">", "}}")
    cases |= {
        "no limit": (base + "[xml-input]\ninclusive\n", text, []),
        "cube pruning": (base, text, [*cube, "-dl", 3]),
        "cube pruning without a limit": (base, text, cube),
        "two tables": (base + SYSTEMS["back-off"], '<n translation="w">d</n> d a\n', cube),
        "brackets": (base, curly + "a <b> c\n", ["-xi", "exclusive", "-xb", "{{ }}"]),
        "pass-through": (base, "a <wall/> b\n", ["-xi", "pass-through"]),
        "punctuation": (base, "a b , c a\n, a b .\na , b\n", ["-mp"]),
    }
    compare("markup", cases)


def test_forced_translations_are_scored_as_by_moses():
    flags = ["-f", "moses.ini", "-xml-input", "constraint", "-n-best-list", "-", 12, "distinct"]
    text = 'a <n translation="x" prob="0.4">b</n> c a\n'
    answer = moses_answer(
        "forced",
        lambda: run_moses("moses", *flags, stdin=text),
        given=[Path("moses.ini"), text, *MODELS],
    )
    forced = [GivenTranslation(1, 2, ("x",), 0.4)]
    found = BuiltinDecoder("moses.ini").decode_sentence(tuple("abca"), size=12, forced=forced)
    assert_same({0: [(h.words, [*h.dense, h.total]) for h in found]}, lists(answer), "forced")
