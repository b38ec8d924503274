import pytest

from moses_bridge.formats.languages import Language, matching_labels, parse_language


@pytest.mark.parametrize(
    ("label", "language"),
    [
        ("EN-us", Language("en", region="US")),
        ("fre", Language("fr")),
        ("Französisch", Language("fr")),
        ("fr_FR.UTF-8", Language("fr", region="FR")),
        ("zh-Hans-CN", Language("zh", "Hans", "CN")),
        ("Chinese (Traditional)", Language("zh", "Hant")),
        ("Portuguese (Brazil)", Language("pt", region="BR")),
        ("pob", Language("pt", region="BR")),
        ("sr@latin", Language("sr", "Latn")),
        ("srp_Cyrl", Language("sr", "Cyrl")),
        ("ca@valencia", Language("ca", variant="valencia")),
        ("es-419", Language("es", region="419")),
        ("no", Language("nb")),
        ("Old spelling", Language("old spelling")),
    ],
)
def test_codes_locales_and_names(label, language):
    assert parse_language(label) == language


def test_a_region_implies_its_script():
    labels = ["zh", "zh-CN", "zh-TW", "zh-HK", "ja"]
    assert matching_labels("zh-Hant", labels, ("en", "zh-Hant")) == ["zh", "zh-TW", "zh-HK"]
    assert matching_labels("vi", ["Tiếng Việt"], ("en", "vi")) == ["Tiếng Việt"]
