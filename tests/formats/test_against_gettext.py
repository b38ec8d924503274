"""A catalogue gives the messages that gettext's own compiler finds in it."""

import gettext
import io
import shutil
import subprocess
from pathlib import Path

import polib
import pytest

from tests.formats.test_pair_files import ENTRIES, pairs_of, po

pytestmark = pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")

AWKWARD = r"""
#note
#,fuzzy
msgid "guess again"
msgstr "faux"

#:a.c:1
#.for translators
msgid"caf\303\251 \\303"
msgstr "th\xc3\xa9 \42vert\42"

#, fuzzy
#~ msgid "older"
#~ msgstr "plus vieux"

msgid "last"
msgstr "dernier"
#:
"""


def compiled_pairs(path):
    data = subprocess.check_output(["msgfmt", "-o", "-", path], stderr=subprocess.DEVNULL)
    catalogue = gettext.GNUTranslations(io.BytesIO(data))
    singular = catalogue.plural(1)
    Path("compiled.mo").write_bytes(data)
    for entry in polib.mofile("compiled.mo"):
        forms = entry.msgstr_plural
        yield entry.msgid, forms[singular] if forms else entry.msgstr
        for number, form in forms.items():
            if number != singular or len(forms) == 1:
                yield entry.msgid_plural, form


def spaced(pairs):
    pairs = (tuple(" ".join(text.split()) for text in pair) for pair in pairs)
    return sorted(filter(all, pairs))


def test_comments_and_escapes():
    Path("a.po").write_text(po(ENTRIES + AWKWARD), encoding="utf-8")
    assert ("café \\303", 'thé "vert"') in pairs_of("a.po")
    assert spaced(pairs_of("a.po")) == spaced(compiled_pairs("a.po"))


def test_real_catalogues(shared):
    paths = [*(shared / "catalogues").rglob("*.po"), *(shared / "documents").rglob("*.po")]
    assert paths
    for path in paths:
        target = {"office": "de", "documents": "fr"}.get(path.parent.name, path.parent.name)
        assert spaced(pairs_of(path, None, ("en", target))) == spaced(compiled_pairs(path)), path
