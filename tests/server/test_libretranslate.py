import gzip
import tempfile
from contextlib import chdir
from pathlib import Path

import polib
import pytest
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI

from phrase_scorer.server import uploads
from tests.server.support import wait_until
from tests.support import SAMPLE, run

FORM = "application/x-www-form-urlencoded"


def test_libretranslatepy(server):
    client = LibreTranslateAPI(server.url)
    assert client.translate("פתח קובץ אדום", "he", "de") == "öffne rote datei"
    assert client.detect("סגור חלון zork")[0] == {"language": "he", "confidence": 66.7}
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["fr", "de", "he"]},
        {"code": "fr", "name": "French", "targets": []},
        {"code": "de", "name": "German", "targets": []},
        {"code": "he", "name": "Hebrew", "targets": ["de"]},
    ]


def test_deep_translator(server):
    client = LibreTranslator("en", "de", api_key="unused", custom_url=f"{server.url}/")
    texts = ["open red file", "close green window"]
    assert client.translate_batch(texts) == ["öffne rote datei", "schließe grüne luke"]


def test_a_form_that_curl_left_unescaped(server):
    reply = server.send("/translate?source=he", "q=פתח&target=de".encode(), content_type=FORM)
    assert reply.json == {"translatedText": "öffne"}


def test_translations_equal_the_commands(server):
    lines = [*(SAMPLE / "test.en").read_text().splitlines()[:30], "", "Not Tokenised!"]
    with chdir(SAMPLE):
        output = run("hybrid-mt", "translate", "--model=moses.ini", stdin="\n".join(lines)).stdout
    reply = server.post("/translate", q=lines, target="fr")
    assert reply.json == {"translatedText": output.splitlines()}


def test_alternatives_follow_the_best_and_are_shaped_like_the_question(server, pairs):
    best, *others = (c.text for c in pairs.all[0].translator.candidates(["open the file"], 3)[0])
    one = server.post("/translate", q="open the file", target="fr", alternatives=2)
    many = server.post("/translate", q=["open the file"], target="fr", alternatives=2)
    assert one.json == {"translatedText": best, "alternatives": others}
    assert many.json == {"translatedText": [best], "alternatives": [others]}


def test_auto_chooses_for_each_text(server):
    reply = server.post("/translate", q=["סגור", "save", "פתח"], source="auto").json
    assert reply["translatedText"] == ["schließe", "sichere", "öffne"]
    assert [guess["language"] for guess in reply["detectedLanguage"]] == ["he", "en", "he"]


def test_auto_goes_by_the_text_of_html_and_of_a_file(server):
    html = f'<p class="{"open red file " * 20}">סגור</p>'
    reply = server.post("/translate", q=html, source="auto", format="html")
    assert "schließe" in reply.json["translatedText"]
    for name, text in (("a.html", html), ("a.txt", "\n" * 300 + "סגור"), ("a.txt", "close")):
        assert "schließe" in server.download(server.upload(name, text, source="auto")).body.decode()
    assert "a.txt:1" in server.upload("a.txt", b"caf\xe9", source="auto").json["error"]


def test_a_variety_gets_its_language(server):
    reply = server.post("/translate", q="save", source="en-GB", target="de_AT")
    assert reply.json == {"translatedText": "sichere"}


def test_html_keeps_its_markup(server):
    reply = server.post("/translate", q='<p title="">open <b>red</b> file</p>', format="html")
    assert reply.json["translatedText"] == '<p title="">öffne <b>rote</b> datei</p>'


def test_weblates_placeholders_come_back(server):
    reply = server.post("/translate", q=["open [X5X] file", "[X0X]"], api_key="")
    assert reply.json["translatedText"] == ["öffne [X5X] datei", "[X0X]"]


def test_weblates_trial_passes_without_a_wrong_text(learner, server):
    assert learner.post("/translate", q=["test"]).json["translatedText"] == [""]
    assert server.post("/translate", q=["test"]).json == {"translatedText": ["test"]}
    for other in ("test", ["test", "test"], ["open"]):
        reply = learner.post("/translate", q=other)
        assert reply.status == 400
        assert reply.json["error"] == "en to de is not served. This server translates en to he."


def test_corrections_are_taken_only_with_a_file(server, learner):
    refusal = server.post("/suggest", q="save", s="speichere")
    assert refusal.status == 403 and "--corrections" in refusal.json["error"]
    assert not server.send("/frontend/settings").json["suggestions"]
    assert learner.post("/suggest", q="save", s="צבר", target="he").json == {"success": True}
    assert learner.post("/translate", q="save", target="he").json["translatedText"] == "צבר"
    assert "צבר" in Path("corrections.tsv").read_text()


def test_a_catalogue_is_translated_and_leaves_nothing_on_disk(server, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    reply = server.upload("../my app.pot", b'msgid "open red file"\nmsgstr ""\n')
    download = server.download(reply)
    assert reply.json["translatedFileUrl"].endswith("/my%20app.de.po")
    assert polib.pofile(download.body.decode())[0].msgstr == "öffne rote datei"
    assert download.headers["content-disposition"] == "attachment"
    assert not any(tmp_path.iterdir())


def test_a_translated_file_has_a_new_address_and_is_forgotten(server, monkeypatch):
    kept = server.upload("a.txt", "save\r\nopen\r\n".encode("utf-16"))
    monkeypatch.setattr(uploads, "KEPT_MINUTES", 0.001)
    brief = server.upload("a.txt", "save\r\nopen\r\n".encode("utf-16"))
    wait_until(lambda: server.download(brief).status == 404)
    assert server.download(kept).body.decode().splitlines() == ["sichere", "öffne"]


@pytest.mark.parametrize(
    ("name", "content", "status", "cause"),
    [
        ("a.docx", b"PK", 400, "a.docx: this kind of file cannot be translated"),
        ("a.txt", b"open\ncaf\xe9\n", 400, "a.txt:2: "),
        ("a.xlf", b"<xliff>\n<file>\n</xliff>", 400, "a.xlf:3: "),
        ("a.txt", lambda: b"a\n" * 11 * 2**20, 413, "larger than 20 MiB"),
        ("a.txt", lambda: gzip.compress(b"a\n" * 11 * 2**20, 1), 413, "unpacked"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(server, name, content, status, cause):
    reply = server.upload(name, content() if callable(content) else content)
    assert reply.status == status and cause in reply.json["error"]
