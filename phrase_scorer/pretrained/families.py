"""What each family of pretrained models expects around a text: prompts, language tags and ends."""

import logging
import re
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from moses_bridge.core.errors import InputError

log = logging.getLogger(__name__)

_PLAIN_QUOTES = str.maketrans("“”„«»\u2018\u2019", '"""""' + "''")
_T5_POSITIONS = 512
# Models name the standard member of a group of languages, and Chinese by its script.
_USUAL_MEMBERS = {"ar": "arb", "az": "azj", "fa": "pes", "lv": "lvs", "mn": "khk", "ms": "zsm"}
_USUAL_MEMBERS |= {"ne": "npi", "no": "nob", "sq": "als", "sw": "swh", "uz": "uzn", "zh": "cmn"}
_SCRIPTS = {"cn": "hans", "sg": "hans", "tw": "hant", "hk": "hant"}


class Family:
    """Turns text into a model's ids, without their end, and back. Threads may call it at once."""

    translates = True

    def __init__(self, config: Any, tokeniser: Any, languages: Sequence[str], label: str) -> None:
        self._tokeniser, self._languages, self._label = tokeniser, languages, label
        self._lock = threading.Lock()  # a tokeniser switches itself between its two languages
        self.end: int = tokeniser.eos_token_id
        self.unknown: int | None = tokeniser.unk_token_id
        self.longest: int = getattr(config, "max_position_embeddings", None) or _T5_POSITIONS
        """The most ids that a side may have, with all that is added to it."""
        self.source_opening: list[int] = []
        self.target_opening: list[int] = [getattr(config, "decoder_start_token_id", self.end)]
        """What the decoder reads before the first id that is scored."""
        self._set_up(config)
        if self.end is None or None in self.target_opening:
            raise InputError("its settings name no id for a text's start or end", label)

    def _set_up(self, config: Any) -> None:
        """Choose the openings, and refuse languages that the model lacks."""

    @property
    def special_ids(self) -> list[int]:
        """The ids that no translation may hold."""
        return [each for each in self._tokeniser.all_special_ids if each != self.end]

    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.source_opening + ids for ids in self._ids("text", texts)]

    def target_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self._ids("text_target", texts)

    def texts(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        with self._lock:
            return [
                self._tokeniser.decode(list(ids), clean_up_tokenization_spaces=False)
                for ids in sequences
            ]

    def _ids(self, side: str, texts: Sequence[str]) -> list[list[int]]:
        """A text that spells the end symbol must not end there."""
        if not texts:
            return []
        spelt = self._tokeniser.eos_token
        texts = [text.replace(spelt, f"{spelt[0]} {spelt[1:]}") for text in texts]
        with self._lock:
            found = self._tokeniser(**{side: texts}, add_special_tokens=False, verbose=False)
        return [[each for each in ids if each != self.end] for ids in found["input_ids"]]

    def _pair(self) -> Sequence[str]:
        if not self._languages:
            cause, cure = (
                "this model has several languages",
                "Give --source-lang and --target-lang.",
            )
            raise InputError(cause, self._label, cure=cure)
        return self._languages

    def _tag(self, code: str, tags: Iterable[str]) -> int:
        """The id of the one tag, such as `>>fra<<`, `__fr__` or `fra_Latn`, that means `code`."""
        bare = {tag: tag.strip("<>_").casefold() for tag in tags}
        spelt = code.casefold().replace("-", "_")
        names, variant = _codes_of(code), spelt.partition("_")[2]
        names |= {_USUAL_MEMBERS[name] for name in names & _USUAL_MEMBERS.keys()}
        with_script = {f"{name}_{_SCRIPTS.get(variant, variant)}" for name in names}
        fits = (
            [t for t, own in bare.items() if own in each] for each in ({spelt}, with_script, names)
        )
        found = next(
            filter(None, fits), [t for t, own in bare.items() if own.split("_")[0] in names]
        )
        if len(found) != 1:
            choices = ", ".join(tag.strip("<>_") for tag in found or sorted(bare))
            cause = f"{'several of its' if found else 'none of its'} languages fit {code!r}"
            raise InputError(cause, self._label, cure=f"Give one of: {choices}.")
        return self._tokeniser.convert_tokens_to_ids(found[0])


class Marian(Family):
    def _set_up(self, config: Any) -> None:
        own = self._tokeniser.source_lang, self._tokeniser.target_lang
        tags = self._tokeniser.supported_language_codes
        for stated, code in zip(own[: 1 if tags else 2], self._languages, strict=False):
            is_one_language = stated and getattr(_language(stated), "alpha_2", None)
            if is_one_language and _codes_of(stated).isdisjoint(_codes_of(code)):
                raise InputError(f"it translates {own[0]} into {own[1]}, not {code}", self._label)
        if tags:
            self.source_opening = [self._tag(self._pair()[1], tags)]


class ManyToMany(Family):
    """M2M100 and NLLB."""

    def _set_up(self, config: Any) -> None:
        tags = list(getattr(self._tokeniser, "lang_token_to_id", ()))
        self._is_nllb = not tags
        added = self._tokeniser.get_added_vocab()
        tags = tags or [tag for tag in added if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", tag)]
        source, target = (self._tag(code, tags) for code in self._pair())
        self.source_opening, self.target_opening = [source], [self.end, target]

    def _ids(self, side: str, texts: Sequence[str]) -> list[list[int]]:
        """Both sides have one vocabulary. NLLB's has only straight quotation marks."""
        plain = [text.translate(_PLAIN_QUOTES) for text in texts] if self._is_nllb else texts
        return super()._ids("text", plain)


class T5(Family):
    def _set_up(self, config: Any) -> None:
        source, target = (getattr(_language(code), "alpha_2", code) for code in self._pair())
        tasks = getattr(config, "task_specific_params", None) or {}
        prompts = {
            task.removeprefix("translation_").replace("_", " "): own.get("prefix", "")
            for task, own in tasks.items()
            if task.startswith("translation_")
        }
        if (pair := f"{source} to {target}") in prompts:
            self._prompt = prompts[pair]
        elif f"<2{target}>" in self._tokeniser.get_vocab():  # MADLAD-400
            self._prompt = f"<2{target}> "
        elif not prompts and _language(source) and _language(target):
            self._prompt = f"translate {_language(source).name} to {_language(target).name}: "
            log.warning(f"{self._label} states no languages, so it is asked to {self._prompt!r}.")
        else:
            cure = f"It translates {', '.join(prompts)}." if prompts else "Give codes such as en."
            raise InputError(f"it does not translate {pair}", self._label, cure=cure)

    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self._ids("text", [self._prompt + text for text in texts])


class Causal(Family):
    """A language model, which reads no source."""

    translates = False

    def _set_up(self, config: Any) -> None:
        start = self._tokeniser.bos_token_id
        self.target_opening = [self.end if start is None else start]

    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [[] for _ in texts]


_TRANSLATING = {"marian": Marian, "m2m_100": ManyToMany, "t5": T5, "mt5": T5}


def family_of(config: Any, label: str) -> type[Family]:
    if config.model_type in _TRANSLATING:
        return _TRANSLATING[config.model_type]
    if any(name.endswith(("ForCausalLM", "LMHeadModel")) for name in config.architectures or ()):
        return Causal
    cure = "Use MarianMT, M2M100, NLLB, T5 or a causal language model."
    raise InputError(f"models of the type {config.model_type} are not supported", label, cure=cure)


def _language(code: str) -> Any:
    import pycountry

    stem = re.split("[-_]", code)[0]
    return pycountry.languages.get(**{"alpha_2" if len(stem) == 2 else "alpha_3": stem})


def _codes_of(code: str) -> set[str]:
    """`fr`, `fra` and `fr-CA` all give `fr` and `fra`."""
    return {getattr(_language(code), kind, code).casefold() for kind in ("alpha_2", "alpha_3")}
