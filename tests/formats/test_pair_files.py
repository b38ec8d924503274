"""Tables, translation memories and catalogues, as people and their tools save them."""

import csv
import gzip
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.io.reading import ReadOptions
from phrase_scorer import InputError
from tests.pairs import WRITERS, sentences

PAIRS = [("Yes, sir.", "Oui, monsieur."), ('"No," he said.', "« Non », dit-il."), ("Go", "Va")]
PLAIN = "".join(f"{source}\t{target}\n" for source, target in PAIRS)


def read(name, content=None, languages=("en", "fr"), encoding="utf-8", columns=None):
    if content is not None:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return PairFiles.find([name], languages).read(languages, ReadOptions(encoding), columns)


def pairs_of(*arguments, **options):
    return [(pair.source, pair.target) for pair in read(*arguments, **options).pairs]


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_pairs_compressed_or_not(form):
    WRITERS[form](name := f"pairs.{form}", pairs := [*sentences(), ("a <b> & \\n", "'c';d")])
    assert pairs_of(name) == pairs
    assert pairs_of(f"{name}.gz".upper(), gzip.compress(Path(name).read_bytes())) == pairs


def each_row(pattern):
    return "".join(pattern.format(*pair, n) + "\n" for n, pair in enumerate(PAIRS))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        f"My memory\n\nEnglish\tFrench\n\t\n{PLAIN}\n\n".replace("\n", "\r\n"),
        "FR-fr\tEN_us\n" + each_row("{1}\t{0}"),
        "deu\teng\tfra\n" + each_row("Ja\t{0}\t{1}"),
        "Target\tnote\tSource\n" + each_row("{1}\tsee\t{0}"),
        each_row("{0}\t{1}\tCC-BY 2.0 (France) Attribution: tatoeba.org #{2}"),
        each_row("{2}\t{0}\t10{2}\t{1}"),
        each_row("eng\tfra\t{0}\t{1}"),
        each_row(" {0} \t{1}\t"),
        PLAIN.encode("utf-16"),
    ],
)
def test_a_table_as_it_is_downloaded_or_typed(text, caplog):
    assert pairs_of("pairs.txt", text) == PAIRS
    assert not caplog.records


CELL = st.text('ab ,;"é', min_size=1, max_size=8).map(lambda text: f"a{text}b")


@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4),
    st.sampled_from("\t,;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(pairs, delimiter, quoting):
    with Path("pairs.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("en", "fr"), *pairs])
    assert pairs_of("pairs.csv") == pairs


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Stop"', '"Halte"'), ("Go", "Va")],
        [('"It begins', "Ça commence"), ("and ends", 'et finit"')],
        [("de", "da"), ("bi", "bi")],
        [("English", "anglais"), ("cat", "chat")],
    ],
)
def test_text_is_not_taken_for_quoting_or_for_a_heading(pairs):
    WRITERS["tsv"]("pairs.tsv", pairs)
    assert pairs_of("pairs.tsv") == pairs_of("pairs.tsv", languages=("old", "new")) == pairs


def tmx(*units, head="", root="<tmx>"):
    body = "\n".join(f"<tu>{unit}</tu>" for unit in units)
    return f'<?xml version="1.0"?>{head}\n{root}<header/><body>\n{body}\n</body></tmx>'


def tuv(language, text, attribute="xml:lang"):
    return f'<tuv {attribute}="{language}"><prop type="x">no</prop><seg>{text}</seg></tuv>'


UNIT = tuv("en", "cat") + tuv("fr", "chat")


def test_a_memory_of_several_languages_with_gaps():
    units = [tuv("de", "Katze") + tuv("fr_CA", "chat") + tuv("EN-GB", "cat"), tuv("en", "alone")]
    units += [tuv("EN", "dog", "lang") + tuv("FR", "chien", "lang"), tuv("en", "a") + tuv("fr", "")]
    found = read("m.tmx", tmx(*units, root='<tmx xmlns="http://www.lisa.org/tmx14">'))
    assert [pair[:2] for pair in found.pairs] == [("cat", "chat"), ("dog", "chien")]
    assert found.reasons == "2 with an empty side (first on line 4)"


def test_two_kinds_of_one_language_stay_apart():
    text = tmx(tuv("pt-PT", "comboio") + tuv("pt-BR", "trem") + tuv("en", "train"))
    assert pairs_of("m.tmx", text, ("pt_br", "pt-pt")) == [("trem", "comboio")]
    assert pairs_of("m.tmx", text, ("en", "pt-BR")) == [("train", "trem")]


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('A <bpt i="1">&lt;b&gt;</bpt>b<ept i="1">&lt;/b&gt;</ept>ig cat', "A <b>b</b>ig cat"),
        ("One<ph>&lt;br/&gt;</ph>two <ph>{1}</ph> three<ph/>.", "One<br/>two {1} three<x/>."),
        ('<it pos="begin">\\i</it><hi>A <hi>b</hi></hi> c<ut>}</ut>', "<g>A b c<x/>"),
        (
            '<bpt>&lt;a title="<sub>tip</sub>"&gt;</bpt>Link<!-- why --> it',
            '<a title="tip">Link it',
        ),
        ("\n  Two\n  lines <![CDATA[& <more>]]>\n", "Two lines & <more>"),
    ],
)
def test_inline_codes_become_tags_and_placeholders(segment, text):
    assert pairs_of("m.tmx", tmx(tuv("en", segment) + tuv("fr", "x"))) == [(text, "x")]


@pytest.mark.parametrize(
    "head",
    [
        '<!DOCTYPE tmx [<!ENTITY x SYSTEM "secret">]>',
        '<!DOCTYPE tmx [<!ENTITY y "a"><!ENTITY x "&y;&y;">]>',
        '<!DOCTYPE tmx [<!ENTITY % d SYSTEM "own.dtd">%d;]>',
        '<!DOCTYPE tmx SYSTEM "own.dtd">',
    ],
)
def test_no_entity_is_loaded(head):
    Path("secret").write_text("hidden")
    Path("own.dtd").write_text('<!ENTITY x "hidden">')
    with pytest.raises(InputError, match="entity") as refusal:
        read("m.tmx", tmx(tuv("en", "&x;") + tuv("fr", "x"), head=head))
    assert "hidden" not in str(refusal.value)


def po(body, language="fr", more="charset=UTF-8"):
    header = f'"Language: {language}\\n"\n"Content-Type: text/plain; {more}\\n"'
    return f'msgid ""\nmsgstr ""\n{header}\n{body}'


CAT = '\nmsgid "cat"\nmsgstr "chat"\n'
ENTRIES = """
#, fuzzy, python-format
msgid "guess"
msgstr "faux"

msgid "not yet"
msgstr ""

#: a.py:1
msgctxt "menu"
msgid ""
"Two\\n"
"lines\u2028of \\"%(name)s\\""
msgstr "Deux lignes"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d fichier"
msgstr[1] "%d fichiers"

#~ msgid "old"
#~ msgstr "vieux"
"""


def test_a_catalogue_gives_only_finished_translations():
    found = read("a.po", po(ENTRIES, "fr_FR").replace("\n", "\r\n"))
    assert [pair[:2] for pair in found.pairs] == [
        ('Two lines of "%(name)s"', "Deux lignes"),
        ("%d file", "%d fichier"),
        ("%d files", "%d fichiers"),
    ]
    assert found.dropped == {"marked fuzzy": 1, "untranslated": 1}


def test_the_header_gives_the_charset_the_direction_and_the_plural_forms():
    latin = po('\nmsgid "tea"\nmsgstr "thé"\n', more="charset=ISO-8859-1").encode("latin-1")
    assert pairs_of("a.po", latin) == [("tea", "thé")]
    assert pairs_of("a.po", latin, ("fr", "en")) == [("thé", "tea")]
    rule = "charset=UTF-8\\nPlural-Forms: nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;"
    forms = '\nmsgid "a"\nmsgid_plural "as"\nmsgstr[0] "0"\nmsgstr[1] "1"\nmsgstr[2] "2"\n'
    assert pairs_of("a.po", po(forms, more=rule)) == [("a", "1"), ("as", "0"), ("as", "2")]


def test_a_memory_keeps_line_breaks_contexts_and_dates_and_needs_no_languages():
    def exact(name, content):
        Path(name).write_text(content, encoding="utf-8")
        pair = PairFiles.find([name], []).read([], ReadOptions(), exact=True).pairs[0]
        return pair.source, pair.target, pair.context, pair.date

    catalogue = po(ENTRIES, more="charset=UTF-8\\nPO-Revision-Date: 2024-01-31 00:30+0100")
    source = 'Two\nlines\u2028of "%(name)s"'
    assert exact("a.po", catalogue) == (source, "Deux lignes", "menu", "20240130T233000Z")
    unit = f'<tu changedate="20200102T030405Z">{tuv("fr", "b ")}{tuv("en", " a")}</tu>'
    memory = f'<tmx><header srclang="EN"/><body>{unit}</body></tmx>'
    assert exact("a.tmx", memory) == (" a", "b ", "", "20200102T030405Z")


def test_a_folder_gives_the_catalogues_of_the_target_language():
    read("locale/de/a.po", po('\nmsgid "cat"\nmsgstr "Katze"\n', "de"), ("en", "de"))
    read("locale/es/a.po", 'msgid "cat"\nmsgstr "gato"\n')
    read("locale/fr/LC_MESSAGES/a.po", 'msgid "dog"\nmsgstr "chien"\n')
    read("locale/other/b.po", po(CAT))
    assert pairs_of("locale") == [("dog", "chien"), ("cat", "chat")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "one\ntwo, three\nfour\n", "a.tsv:1: many rows have no second column"),
        ("a.csv", "a,b\nYes, sir,Oui\nc,d\n", "a.csv:2: the row has 3 cells, but the table has 2"),
        ("a.csv", "id,English\n1,cat\n", "a.csv:1: the headings do not name one column each"),
        ("a.csv", 'a,b\nc,"d\n', "a.csv:2: the row cannot be divided"),
        ("a.csv", b"a,b\ntea,th\xe9\n", "a.csv:2: the row is not valid utf-8"),
        ("a.tsv", "en\tde\ncat\tKatze\n", "a.tsv:1: the headings do not name one column each"),
        ("a.tmx", tmx(tuv("en", "a") + tuv("de", "b")), "language 'fr'; the file has en, de"),
        ("a.tmx", tmx(UNIT, UNIT)[:-40], "a.tmx:4: not well-formed XML"),
        ("a.tmx", tmx(), "no translation units"),
        ("a.tmx", "", "a.tmx:1: not well-formed XML"),
        ("a.tmx", gzip.compress(tmx(UNIT).encode())[:-20], "truncated or corrupt"),
        ("a.xml", "<xliff/>", "not TMX: it begins with <xliff>"),
        ("a.po", po(CAT, "de"), "the header gives the language de"),
        ("a.po", po(CAT)[:-4], "a.po:7: not a line of a PO file"),
        ("a.po", po('\nmsgstr "a"\nmsgstr "b"\n'), "a.po:6: not a valid PO file"),
        ("a.pot", 'msgid "cat"\nmsgstr ""\n', "no pair to use: 1 untranslated"),
        ("a.xlsx", b"PK", "this is a spreadsheet"),
        ("a.mo", b"\xde", "msgunfmt"),
        ("missing.tsv", None, "missing.tsv: no such file"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


@pytest.mark.parametrize("name", ["a.tsv", "a.tmx", "a.po"])
@given(changes=st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=2)), min_size=1, max_size=3))
def test_a_damaged_file_gives_pairs_or_an_input_error(name, changes):
    data = {"a.tsv": PLAIN, "a.tmx": tmx(UNIT), "a.po": po(ENTRIES)}[name].encode()
    for share, new in changes:
        at = int(share * len(data))
        data = data[:at] + new + data[at + 1 :]
    with suppress(InputError):
        assert all(
            source and target and "\n" not in source for source, target in pairs_of(name, data)
        )


@pytest.mark.parametrize(
    ("text", "languages"),
    [
        ("Swahili\tEnglish\n" + each_row("{1}\t{0}"), ("en", "sw")),
        (each_row("fra\teng\t{1}\t{0}"), ("en", "fr")),
    ],
)
def test_one_known_heading_or_columns_of_codes_give_the_direction(text, languages):
    assert pairs_of("a.tsv", text, languages) == PAIRS


def test_a_quotation_mark_may_be_a_word():
    assert pairs_of("a.tsv", 'ye\tthe\n"\t"\n') == [("ye", "the"), ('"', '"')]


def test_one_languages_text_is_not_cut_into_pairs():
    Path("a.en").write_text("One\nTwo\nYes, sir\nNo, sir\nWell, well, well\n")
    Path("a.fr").write_text("Un\nDeux\nOui\nNon\nBien\n")
    both = PairFiles.find(["a.en", "a.fr"], ("en", "fr")).read(("en", "fr"), ReadOptions())
    assert both.pairs[2][:2] == ("Yes, sir", "Oui")
    with pytest.raises(InputError, match="no second column"):
        read("a.en")
    with pytest.raises(InputError, match="no headings say which two"):
        read("sentences.csv", "1\teng\tGo.\n2\tfra\tVa.\n3\tcmn\t走。\n")


def test_kinds_of_a_language_are_not_mixed_and_a_path_may_give_the_direction():
    Path("po").mkdir()
    for kind in ("pt", "pt_BR", "zh_CN", "zh_TW"):
        Path(f"po/{kind}.po").write_text(f'msgid "a"\nmsgstr "{kind}"\n')
    assert pairs_of("po", languages=("en", "pt-BR")) == [("a", "pt_BR")]
    assert pairs_of("po", languages=("en", "pt")) == [("a", "pt")]
    assert pairs_of("po/pt.po", languages=("pt", "en")) == [("pt", "a")]
    with pytest.raises(InputError, match="several varieties of zh: zh_CN, zh_TW"):
        read("po", languages=("en", "zh"))


def test_the_european_commissions_codes_are_known():
    unit = '<tuv lang="EN-GB"><seg>a</seg></tuv><tuv lang="PL-01"><seg>b</seg></tuv>'
    assert pairs_of("a.tmx", f"<tmx><body><tu>{unit}</tu></body></tmx>", ("eng", "pl")) == [
        ("a", "b")
    ]
