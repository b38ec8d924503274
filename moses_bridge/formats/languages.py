"""Recognising a language in the ways that files name it: `EN-US`, `en_GB`, `eng`, `English`."""

import re
from collections.abc import Sequence
from functools import lru_cache

_NAMES = {
    "ar": "ara|arabic",
    "cs": "ces|czech|tchèque",
    "da": "dan|danish",
    "de": "deu|german|allemand|deutsch|alemán",
    "el": "ell|greek",
    "en": "eng|english|anglais|englisch|inglés",
    "es": "spa|spanish|espagnol|spanisch|español",
    "fi": "finnish",
    "fr": "fra|french|français|francais|französisch|francés",
    "hi": "hin|hindi",
    "hu": "hun|hungarian",
    "it": "ita|italian|italien|italienisch|italiano",
    "ja": "jpn|japanese|japonais",
    "km": "khm|khmer",
    "ko": "kor|korean",
    "nl": "nld|dutch|néerlandais|nederlands",
    "pl": "pol|polish|polonais",
    "pt": "portuguese|portugais|português",
    "ro": "ron|romanian",
    "ru": "rus|russian|russe",
    "sl": "slv|slovene|slovenian",
    "sv": "swe|swedish",
    "th": "tha|thai",
    "tr": "tur|turkish",
    "uk": "ukr|ukrainian",
    "zh": "zho|cmn|chinese|chinois",
}
_PATTERNS = {
    code: re.compile(rf"({names}|{code}([-_][a-z]{{2}})?)([ _](terms?|text|sentences?)| \(.*)?")
    for code, names in _NAMES.items()
}


def language_named(label: str) -> str | None:
    """The code of the language, if `label` names one of the commonest."""
    return next((code for code, own in _PATTERNS.items() if own.fullmatch(label.casefold())), None)


def short_code(code: str) -> str:
    """`fr` for `fr-CA`, `FRA` or `French`. A code that is not known loses only its region."""
    return re.split("[-_@]", _parts(code)[0])[0]


def best_match(code: str, labels: Sequence[str], pair: Sequence[str]) -> int | None:
    """The place of the label that means `code`, one of the `pair` of languages.

    `pt` takes any Portuguese, unless the other language is a kind of Portuguese too. `pt-BR` takes
    plain `pt`, but not `pt-PT`.
    """
    wanted, found = _parts(code), list(map(_parts, labels))
    if wanted in found:
        return found.index(wanted)
    if sum(_parts(each)[0] == wanted[0] for each in pair) > 1:
        return None
    fits = (all(a == b for a, b in zip(wanted, own, strict=False)) for own in found)
    return next((at for at, does_fit in enumerate(fits) if does_fit), None)


def same_kind(label: str, other: str) -> bool:
    return _parts(label) == _parts(other)


@lru_cache(maxsize=1024)
def _parts(label: str) -> tuple[str, ...]:
    label = label.strip().casefold()
    if re.fullmatch(r"[a-z]{2,3}([-_@][a-z\d]{2,8}){1,2}", label):
        language, *variants = re.split("[-_@]", label)
        return language_named(language) or language, *variants
    return (language_named(label) or label,)
