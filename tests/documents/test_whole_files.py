"""The command on documents, with a real system, and the files of other people's tools."""

import gzip
from collections import Counter
from pathlib import Path

import polib
import pytest
from lxml import etree

import phrase_scorer
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.translators.documents import document_format, source_texts
from tests.documents.test_xliff_file import REVIEW, unit, version_1
from tests.documents.translators import Fake, html_structure, markdown_structure, translated
from tests.support import ROOT, SAMPLE, run

FAULTS = ROOT / "tests" / "faults" / "text"
STRUCTURES = {"html": html_structure, "markdown": markdown_structure}
WORDS = {"project": "projet", "door": "porte", "book": "livre", "language": "langue"}
VERBS = {"Open": "Ouvrez", "Close": "Fermez", "Remove": "Retirez"}


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    pairs = [(f"{v} the {w}.", f"{VERBS[v]} le {WORDS[w]}.") for v in VERBS for w in WORDS]
    (folder / "pairs.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    options = {"source_lang": "en", "target_lang": "fr", "threads": 1}
    return phrase_scorer.build_from_pairs(folder / "pairs.tsv", folder / "smt", raw=True, **options)


@pytest.mark.parametrize("name", ["help.md", "help.html"])
def test_a_page_comes_back_as_the_same_page_translated(system, name):
    run("translate", "--model", system, "--source", FAULTS / name, "-o", name)
    output, structure = Path(name).read_text(), STRUCTURES[document_format(name)]
    assert structure(output) == structure((FAULTS / name).read_text())
    assert "Ouvrez le projet." in output
    assert "weblate import_project --file-format po my-project" in output


def test_the_suffix_or_the_option_gives_the_format(system):
    entry = 'msgid "Open the book."\nmsgstr ""\n'
    Path("todo.PO.gz").write_bytes(gzip.compress(entry.encode()))
    run("translate", "--model", system, "--source", "todo.PO.gz", "-o", "done.po.gz")
    output = gzip.decompress(Path("done.po.gz").read_bytes()).decode()
    assert output.endswith('#, fuzzy\nmsgid "Open the book."\nmsgstr "Ouvrez le livre."\n')
    assert run("translate", "--model", system, "--format", "po", stdin=entry).stdout == output
    Path("lines.md").write_text("    Open the book.\n")
    lines = run("translate", "--model", system, "--source", "lines.md", "--format", "text").stdout
    assert lines.strip() == "Ouvrez le livre."


def test_a_memory_wins_in_a_document(system):
    Path("old.po").write_text('msgctxt "a"\nmsgid "Open"\nmsgstr "Ouvert\\tici"\n')
    entry, options = 'msgctxt "a"\nmsgid "Open"\nmsgstr ""\n', ["--memory", "old.po"]
    output = run("translate", "--model", system, "--format", "po", *options, stdin=entry).stdout
    assert output.endswith('msgstr "Ouvert\\tici"\n')


def test_an_xliff_memory_comes_back_exactly(system):
    source, target = (
        'Open <g id="4">it</g> &amp;\n <x id="2"/> ',
        '<x id="2"/>&lt;\n<g id="4">y</g>',
    )
    Path("old.xlf").write_text(version_1(unit(source, f"<target>{target}</target>")))
    options = "--format", "xliff", "--memory", "old.xlf"
    output = run("translate", "--model", system, *options, stdin=version_1(unit(source))).stdout
    assert output == version_1(unit(source, f"<target {REVIEW}>{target}</target>"))


def test_a_system_for_tokens_refuses_a_document():
    files = "--source", FAULTS / "help.md", "-o", "out.md"
    result = run("translate", "--model", SAMPLE / "moses.ini", *files, status=2)
    assert "this system takes tokenised text" in result.stderr
    assert not Path("out.md").exists()


def test_the_source_texts_of_a_document():
    assert source_texts(FAULTS / "help.html", ReadOptions())[-1] == "Click Start new translation."
    assert source_texts("lines.txt", ReadOptions()) is None


def outside_of_targets(path, format):
    """What lxml or polib finds, but for new targets and their marks; and the old translations."""
    if format == "po":
        catalogue = polib.pofile(str(path))
        rest = [(e.msgid, e.comment, e.occurrences, set(e.flags) - {"fuzzy"}) for e in catalogue]
        texts = (text for e in catalogue for text in (e.msgstr, *e.msgstr_plural.values()))
        return (catalogue.header, catalogue.metadata, rest), Counter(filter(None, texts))
    tree = etree.parse(str(path))
    texts = Counter(t for e in tree.iter("{*}target") for t in e.itertext() if t.strip())
    etree.strip_elements(tree, "{*}target")
    for element in tree.iter("{*}segment", "{*}seg"):
        etree.strip_attributes(element, "state", "subState", "conf", "origin")
    return "".join(etree.tostring(tree, encoding="unicode").split()), texts


def codes(element):
    return Counter((code.tag, *sorted(code.items())) for code in element.iterdescendants())


@pytest.mark.parametrize("is_real", [False, True])
def test_the_files_of_other_tools_keep_their_structure(shared, system, is_real):
    translator = phrase_scorer.load(system) if is_real else Fake()
    translator.languages = ()  # the files are in many
    for path in sorted((shared / "documents").iterdir()):
        format, content = document_format(path), path.read_bytes()
        output = translated(path.name, content, translator)
        if structure := STRUCTURES.get(format):
            assert structure(output.decode()) == structure(content.decode()), path
            assert is_real or output == content, path
            continue
        (old_rest, old), (new_rest, new) = (outside_of_targets(p, format) for p in (path, "out"))
        assert old_rest == new_rest and old <= new, path
        targets = etree.parse("out").iter("{*}target") if format == "xliff" else ()
        for target in targets:
            unit = target.getparent()
            if "needs-review" in target.get("state", "") + unit.get("subState", ""):
                source = [*unit.findall("{*}seg-source"), unit.find("{*}source")][0]
                assert codes(target) == codes(source), path
                assert is_real or list(target.itertext()) == list(source.itertext()), path
        again = Fake(languages=())
        assert translated(path.name, output, again) == output and not again.requests, path
