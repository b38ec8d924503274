"""Recognising a language in the ways that files name it: `EN-US`, `en_GB`, `eng`, `English`.

Names, codes and usual scripts are those of the Unicode CLDR, which Babel holds.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global

from moses_bridge.core.errors import InputError, StrPath

_NAMED_IN = ("en", "fr", "de", "es")
_TAG = re.compile(r"([a-z]{2,3}(?:[-_][a-z\d]{2,8}){0,3})(?:\.[\w-]+)?(?:@([a-z]+))?")
_NAME_AND_VARIETY = re.compile(r"(.+?) *[(,] *(.+?)\)?")
_ALIASES = {"no": "nb", "nor": "nb", "pob": "pt_BR"}  # beside those of the CLDR


class Language(NamedTuple):
    """A language's shortest code, and as much of its variety as was stated."""

    code: str
    script: str = ""
    region: str = ""
    variant: str = ""

    @property
    def likely_script(self) -> str:
        """The stated script, or else the usual one: `Hant` for `zh-TW`. Empty if unknown."""
        likely = get_global("likely_subtags")
        tag = likely.get(f"{self.code}_{self.region}") or likely.get(self.code)
        return self.script or (tag.split("_")[1] if tag else "")

    @property
    def english_name(self) -> str | None:
        return Locale("en").languages.get(self.code)

    def fits(self, other: "Language") -> bool:
        """Whether both may be the same variety. What either leaves unstated fits anything."""
        if self.code != other.code:
            return False
        both_tell_script = (self.script or self.region) and (other.script or other.region)
        if both_tell_script and self.likely_script != other.likely_script:
            return False
        details = (self.region, other.region), (self.variant, other.variant)
        return all(first == second for first, second in details if first and second)


@lru_cache(maxsize=4096)
def parse_language(label: str, named_in: tuple[str, ...] = ()) -> Language:
    """The language of a code, a locale or a name. Any other label is its own code.

    A name may be in English, French, German, Spanish or one of the languages `named_in`.
    """
    label = label.strip().casefold()
    tagged = _of_tag(label) if _TAG.fullmatch(label) else None
    if tagged and tagged.english_name:
        return tagged
    parts = _NAME_AND_VARIETY.fullmatch(label)
    for locale in (*_NAMED_IN, *map(short_code, named_in)):
        languages, varieties = _names(locale)
        if label in languages:
            return _of_tag(languages[label])
        if parts and parts[1] in languages:
            subtag = varieties.get(parts[2], re.sub(r"[^a-z\d]", "", parts[2])[:8])
            return _of_tag(f"{languages[parts[1]]}_{subtag}")
    return tagged or Language(label)


def short_code(label: str) -> str:
    """`fr` for `fr-CA`, `FRA` or `French`. A code that is not known loses only its variety."""
    return parse_language(label).code


def matching_labels(code: str, labels: Iterable[str], pair: Sequence[str]) -> list[str]:
    """The labels that may mean `code`, one of the `pair` of languages.

    `pt` takes any Portuguese, unless the other language is a variety of Portuguese too. `pt-BR`
    takes plain `pt`, but not `pt-PT`.
    """
    wanted = parse_language(code)
    languages = {label: parse_language(label, tuple(pair)) for label in labels}
    if [short_code(label) for label in pair].count(wanted.code) > 1:
        return [label for label, language in languages.items() if language == wanted]
    return [label for label, language in languages.items() if wanted.fits(language)]


def closest_labels(code: str, labels: Iterable[str], pair: Sequence[str]) -> list[str]:
    """The labels that mean exactly `code`, or else all that match it."""
    matching, wanted = matching_labels(code, labels, pair), parse_language(code)
    exact = [label for label in matching if parse_language(label, tuple(pair)) == wanted]
    return exact or matching


def labels_of_one_variety(
    side: int, labels: Iterable[str], pair: Sequence[str], path: StrPath
) -> list[str]:
    """The labels that match the source (0) or target (1) language, unless they must not be mixed.

    The source may mix regions, as of `en-US` and `en-GB`. Neither side may mix scripts.
    """
    matching = matching_labels(pair[side], labels, pair)
    languages = [parse_language(label, tuple(pair)) for label in matching]
    wanted = parse_language(pair[side])
    scripts = {
        (language if language.script or language.region else wanted).likely_script
        for language in languages
    }
    regions = {(language.region, language.variant) for language in languages} - {("", "")}
    if len(scripts) <= 1 and (side == 0 or len(regions) <= 1):
        return matching
    if wanted in languages:
        return closest_labels(pair[side], matching, pair)
    cause = f"there are several varieties of {pair[side]}: {', '.join(sorted(matching))}"
    raise InputError(cause, path, cure=f"Give one as --{('source', 'target')[side]}-lang.")


def is_other_language(stated: str, languages: Sequence[str], side: int) -> bool:
    """Whether a file's source (0) or target (1) language is certainly not the system's.

    A source may be of another region.
    """
    if not languages:
        return False
    language, wanted = parse_language(stated), parse_language(languages[side])
    if not (language.english_name and wanted.english_name):
        return False
    return not wanted.fits(language if side else language._replace(region="", variant=""))


def check_languages(
    stated: Sequence[str], languages: Sequence[str], path: StrPath, line: int
) -> None:
    for side, name in enumerate(("source", "target")):
        if is_other_language(stated[side], languages, side):
            system = " into ".join(languages)
            cause = f"the {name} language is {stated[side]}, but the system translates {system}"
            cure = "Use a system for the file's languages, or correct them in the file."
            raise InputError(cause, path, line, cure)


def _of_tag(tag: str) -> Language:
    code, *subtags = re.split("[-_@]", re.sub(r"\.[\w-]+", "", tag).casefold())
    usual_tag = _ALIASES.get(code) or get_global("language_aliases").get(code, code)
    code, *implied = usual_tag.split("_")
    script = region = variant = ""
    for subtag in (*implied, *subtags):
        subtag = _names("en")[1].get(subtag, subtag) if len(subtag) > 4 else subtag  # @latin
        if re.fullmatch("[A-Za-z]{4}", subtag) and subtag.title() in Locale("en").scripts:
            script = subtag.title()
        elif re.fullmatch(r"[A-Za-z]{2}|\d{3}", subtag):
            region = subtag.upper()
        elif not subtag.isdigit() and subtag != "euro":  # as in PL-01 and fr_FR@euro
            variant = subtag
    return Language(code, script, region, variant)


@cache
def _names(code: str) -> tuple[dict[str, str], dict[str, str]]:
    """What a language calls the languages, and the scripts and regions."""
    if not (code.isalpha() and localedata.exists(code)):
        return {}, {}
    locale = Locale(code)
    varieties = {**locale.territories, **locale.scripts}
    return (
        {name.casefold(): tag for tag, name in locale.languages.items()},
        {name.casefold(): subtag for subtag, name in varieties.items()},
    )
