import shutil
import subprocess
import xmlrpc.client
from pathlib import Path

import pytest

from moses_bridge.formats.table.phrase_table import read_table
from tests.server.support import serving
from tests.support import SAMPLE


def proxy(server, query=""):
    return xmlrpc.client.ServerProxy(f"{server.url}/RPC2{query}")


def test_phrases_cover_both_sentences_and_are_in_the_table(server):
    text = "add tags to the selected images"
    reply = proxy(server).translate({"text": text, "align": "true", "word-align": True})
    source, target = text.split(), reply["text"].split()
    spans = [
        (range(s["src-start"], s["src-end"] + 1), range(s["tgt-start"], s["tgt-end"] + 1))
        for s in reply["align"]
    ]
    assert len(spans) > 1
    assert sorted(i for sources, _ in spans for i in sources) == list(range(len(source)))
    assert [j for _, targets in spans for j in targets] == list(range(len(target)))
    table = {(entry.source, entry.target) for entry in read_table(SAMPLE / "phrase-table.gz")}
    for sources, targets in spans:
        assert (tuple(source[i] for i in sources), tuple(target[j] for j in targets)) in table
    links = {(source[a["source-word"]], target[a["target-word"]]) for a in reply["word-align"]}
    assert {("add", "ajouter"), ("images", "images")} <= links


def test_positions_in_raw_text_count_its_own_words(server):
    asked = {"text": "(open) red file", "word-align": "true", "align": "1"}
    reply = proxy(server, "?target=he").translate(asked)
    target = reply["text"].split()
    links = {(a["source-word"], target[a["target-word"]].strip("()")) for a in reply["word-align"]}
    assert {(0, "פתח"), (1, "אדום"), (2, "קובץ")} <= links
    assert (1, "קובץ") not in links
    assert max(span["src-end"] for span in reply["align"]) == 2


def test_an_nbest_list(server, pairs):
    asked = {"text": "open the file", "nbest": 4, "nbest-distinct": True}
    reply = proxy(server).translate(asked | {"add-score-breakdown": "true"})
    (candidates,) = pairs.all[0].translator.candidates(["open the file"], 4)
    assert [(e["hyp"], e["totalScore"]) for e in reply["nbest"]] == [c[:2] for c in candidates]
    assert reply["nbest"][0]["scores"]["WordPenalty0"] == [[-len(reply["text"].split())], {}]
    assert "WordPenalty0= -3 " in reply["nbest"][0]["fvals"] + " "


def test_the_updater_and_the_list_of_methods(learner):
    moses = proxy(learner)
    assert {"translate", "updater"} <= set(moses.system.listMethods())
    correction = {"source": "open door", "target": "פתח דלת", "alignment": "0-0 1-1"}
    assert moses.updater(correction) == "Phrase table updated"
    assert moses.translate({"text": b"open door"}) == {"text": "פתח דלת"}
    assert moses.translate({"text": "close door"}) == {"text": "סגור דלת"}
    with pytest.raises(xmlrpc.client.Fault, match="0-7 lies outside"):
        moses.updater(correction | {"alignment": "0-7"})
    assert Path("corrections.tsv").read_text().count("open door") == 1


def test_no_correction_makes_a_reply_unreadable(learner):
    assert learner.post("/suggest", q="bell", s="a\x07\uffff\r\nb", target="he").status == 200
    assert proxy(learner).translate({"text": "bell"}) == {"text": "a\ufffd\ufffd\r\nb"}


def test_a_call_that_curl_labelled_as_a_form(server):
    body = xmlrpc.client.dumps(({"text": "%e9 " + "&amp; " * 100},), "translate")
    reply = server.send("/RPC2", body, content_type="application/x-www-form-urlencoded")
    assert "%e9" in xmlrpc.client.loads(reply.body)[0][0]["text"]


@pytest.mark.parametrize(
    ("method", "argument", "cause"),
    [
        ("translate", {}, "missing required field `text`"),
        ("translate", "open", "takes one struct"),
        ("translate", {"text": "a", "nbest": -1}, ">= 0"),
        ("translate", {"text": "a", "sg": "true"}, "sg is not supported"),
        ("translate", {"text": "a " * 1001}, "1,001 words"),
        ("translate", {"text": "a\n" * 1000, "nbest": 10_000}, "5,000 alternatives at most"),
        ("updater", {"source": "a", "target": "b"}, "--corrections"),
        ("optimize", {}, "the methods are"),
    ],
)
def test_a_bad_call_gets_a_fault(server, method, argument, cause):
    with pytest.raises(xmlrpc.client.Fault, match=cause):
        getattr(proxy(server), method)(argument)


def test_the_sample_client_of_moses(moses_root, pairs):
    """It knows only port 8080."""
    if not shutil.which("perl") or subprocess.call(["perl", "-MXMLRPC::Lite", "-e1"]):
        pytest.skip("Perl's XMLRPC::Lite is not installed")
    with serving(pairs, port=8080):
        output = subprocess.check_output(["perl", moses_root / "contrib/server/client.perl"])
    assert output.count(b"Phrase alignments: \n0,") == 5
    assert b"biarritz" in output
