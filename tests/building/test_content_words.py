"""No phrase pair drops a word that carries meaning."""

from pathlib import Path

import pytest

import phrase_scorer
from moses_bridge.building.content_words import with_content_words_linked
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.formats.alignment import encode_links, format_links, parse_links
from moses_bridge.formats.table.phrase_table import read_table

KNOWN = [("delete", "löschen", "0-0"), ("the file", "die Datei", "0-0 1-1")]
KNOWN += [("the", "das", "0-0")] * 50


@pytest.mark.parametrize(
    ("source", "target", "links", "expected"),
    [
        ("delete the project", "das Projekt löschen", "1-0 2-1", "0-2 1-0 2-1"),
        ("erase the file", "das Datei entfernen", "0-0 1-0 2-1", "0-0 0-2 1-0 2-1"),
        ("erase the project", "das Projekt", "1-0 2-1", "0-1 1-0 2-1"),
        ("erase the", "das", "0-0 1-0", "0-0 1-0"),
        ("red file", "rot Datei bitte", "0-0 1-1", "0-0 1-1"),
        ("my file name", "mein Dateiname ist", "0-0 2-1", "0-0 1-1 2-1"),
        ("erase the project", "das Projekt , bitte", "1-0 2-1", "0-3 1-0 2-1"),
        ("erase project", "Projekt", "1-0", "0-0 1-0"),
        ("to the project", "Projekt", "2-0", "2-0"),
        ("a b c", "a c", "0-0 2-1", "0-0 2-1"),
    ],
)
def test_where_an_unaligned_word_goes(source, target, links, expected):
    rows = [(s.split(), t.split(), text) for s, t, text in [(source, target, links), *KNOWN]]
    sides = (EncodedText.of(row[side] for row in rows) for side in (0, 1))
    given = encode_links(parse_links(text, (s, t), "", 1) for s, t, text in rows)
    completed = list(map(format_links, with_content_words_linked(*sides, given)))
    assert completed == [expected, *(text for _, _, text in KNOWN)]


def test_a_word_that_often_has_no_translation_stays_unlinked():
    pairs = [(("dogs", "are", "running"), ("chiens", "courent"))] * 10
    sides = (EncodedText.of(side) for side in zip(*pairs, strict=True))
    linked = with_content_words_linked(*sides, encode_links([[(0, 0), (2, 1)]] * 10))
    assert set(map(format_links, linked)) == {"0-0 2-1"}


def test_a_german_system_keeps_its_verbs(shared):
    german = sorted((shared / "catalogues" / "web" / "de").glob("*.po"))
    languages = {"source_lang": "en", "target_lang": "de"}
    ini = phrase_scorer.build_from_pairs(german, "out", raw=True, max_phrase_length=3, **languages)
    for entry in read_table(Path("out/phrase-table.gz")):
        linked = {entry.source[i] for i, _ in parse_links(entry.fields[3], entry[1:3], "", 1)}
        assert linked >= {"delete", "Delete", "project"}.intersection(entry.source)
    assert "lösch" in phrase_scorer.load(ini).translate(["Delete the project."])[0].lower()
