"""What each family of pretrained models expects around a text: prompts, language tags and ends."""

import logging
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from moses_bridge.core.errors import InputError
from moses_bridge.formats.languages import Language, parse_language, short_code

log = logging.getLogger(__name__)

_PLAIN_QUOTES = str.maketrans("“”„«»\u2018\u2019", '"""""' + "''")
_T5_POSITIONS = 512
_MADLAD_TAG = re.compile(r"<2[a-z]{2,3}(_\w+)?>")


class Family:
    """Turns text into a model's ids, without their end, and back. Threads may call it at once."""

    translates = True
    learning_rate = 1e-4
    """Adam's, for adapting the model."""

    def __init__(
        self, config: Any, tokeniser: Any, languages: Sequence[str], label: str, version: int
    ) -> None:
        """A copy of `version` 1 keeps its raw punctuation, and plain languages for varieties."""
        self._version = version
        self._normalisers: dict[str, Callable[[str], str]] = {}  # for "text" and "text_target"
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

    def repair(self, model: Any) -> None:
        """Tie the weights that were trained as one. Transformers 5 keeps a file's stale copy."""

    def _normalise_punctuation(self, source: str, target: str) -> None:
        from sacremoses import MosesPunctNormalizer

        # Its rule for numbers would turn the no-break space in 1 000 into a decimal mark.
        for side, language in (("text", source), ("text_target", target)):
            normaliser = MosesPunctNormalizer(short_code(language), norm_numbers=False)
            self._normalisers[side] = normaliser.normalize

    @property
    def special_ids(self) -> list[int]:
        """The ids that no translation may hold."""
        return [piece for piece in self._tokeniser.all_special_ids if piece != self.end]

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
        texts = list(map(self._normalisers.get(side, str), texts))
        texts = [text.replace(spelt, f"{spelt[0]} {spelt[1:]}") for text in texts]
        with self._lock:
            encoded = self._tokeniser(**{side: texts}, add_special_tokens=False, verbose=False)
        return [[piece for piece in ids if piece != self.end] for ids in encoded["input_ids"]]

    def _pair(self) -> Sequence[str]:
        if not self._languages:
            cure = "Give --source-lang and --target-lang."
            raise InputError("this model has several languages", self._label, cure=cure)
        return self._languages

    def _tag(self, code: str, tags: Iterable[str]) -> str:
        """The one tag, such as `>>fra<<`, `__fr__`, `<2fr>` or `fra_Latn`, that means `code`."""
        named: dict[str, str] = {}
        for tag in tags:
            named.setdefault(_bare(tag).casefold(), tag)
        spelt, wanted = code.casefold().replace("-", "_"), parse_language(code)
        if spelt in named:
            return named[spelt]
        languages = {name: parse_language(name) for name in named}
        varieties = {name: v for name, v in languages.items() if v.code == wanted.code}
        if self._version == 1 and all(v.script != wanted.likely_script for v in varieties.values()):
            wanted = Language(wanted.code)
        closest = _closest(wanted, varieties)
        closest = [name for name in closest if name[:3] == spelt[:3]] or closest  # twi, not aka
        if len(closest) != 1:
            choices = ", ".join(
                _bare(named[name]) for name in sorted(closest or varieties or named)
            )
            cause = f"{'several of its' if closest else 'none of its'} languages fit {code!r}"
            raise InputError(cause, self._label, cure=f"Give one of: {choices}.")
        return named[closest[0]]

    def _tag_id(self, code: str, tags: Iterable[str]) -> int:
        return self._tokeniser.convert_tokens_to_ids(self._tag(code, tags))


class Marian(Family):
    def _set_up(self, config: Any) -> None:
        pair = self._tokeniser.source_lang or "", self._tokeniser.target_lang or ""
        tags = self._tokeniser.supported_language_codes
        for stated, code in zip(pair[: 1 if tags else 2], self._languages, strict=False):
            is_one_language = len(short_code(stated)) == 2  # groups have longer codes
            if is_one_language and short_code(stated) != short_code(code):
                raise InputError(f"it translates {pair[0]} into {pair[1]}, not {code}", self._label)
        if tags:
            self.source_opening = [self._tag_id(self._pair()[1], tags)]
        if self._version > 1:
            self._normalise_punctuation(*(self._languages or pair))

    def repair(self, model: Any) -> None:
        model.tie_weights()


class ManyToMany(Family):
    """M2M100 and NLLB."""

    def _set_up(self, config: Any) -> None:
        tags = list(getattr(self._tokeniser, "lang_token_to_id", ()))
        if not tags:  # NLLB, all of whose languages were normalised by the rules for English
            added = self._tokeniser.get_added_vocab()
            tags = [tag for tag in added if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", tag)]
            self._normalisers["text"] = lambda text: text.translate(_PLAIN_QUOTES)
            if self._version > 1:
                self._normalise_punctuation("en", "en")
        source, target = (self._tag_id(code, tags) for code in self._pair())
        self.source_opening, self.target_opening = [source], [self.end, target]

    def repair(self, model: Any) -> None:
        model.tie_weights()

    def target_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self._ids("text", texts)  # both sides have one vocabulary


class T5(Family):
    learning_rate = 7e-4  # its weights are several times as large as the others'

    def _set_up(self, config: Any) -> None:
        source, target = map(parse_language, self._pair())
        tasks = getattr(config, "task_specific_params", None) or {}
        prompts = {
            task.removeprefix("translation_").replace("_", " "): settings.get("prefix", "")
            for task, settings in tasks.items()
            if task.startswith("translation_")
        }
        if (pair := f"{source.code} to {target.code}") in prompts:
            self._prompt = prompts[pair]
        elif tags := sorted(filter(_MADLAD_TAG.fullmatch, self._tokeniser.get_vocab())):
            code = self._pair()[1] if self._version > 1 else re.split("[-_]", self._pair()[1])[0]
            self._prompt = f"{self._tag(code, tags)} "
        elif not prompts and source.english_name and target.english_name:
            self._prompt = f"translate {source.english_name} to {target.english_name}: "
            log.warning(f"{self._label} states no languages, so it is asked to {self._prompt!r}.")
        else:
            cure = f"It translates {', '.join(prompts)}." if prompts else "Give codes such as en."
            raise InputError(f"it does not translate {pair}", self._label, cure=cure)

    def repair(self, model: Any) -> None:
        """Of MADLAD-400's files, some releases give the encoder the output layer."""
        model.set_input_embeddings(model.get_decoder().get_input_embeddings())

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


def _bare(tag: str) -> str:
    return tag.removeprefix("<2").strip("<>_")


def _closest(wanted: Language, varieties: Mapping[str, Language]) -> list[str]:
    """The varieties that serve best. Another region may serve, but another script cannot."""
    tells_script = bool(wanted.script or wanted.region)
    distances = {
        name: (
            variety.region != wanted.region,
            bool(variety.region),
            bool(variety.script) != tells_script,
        )
        for name, variety in varieties.items()
        if not tells_script or _script(variety) == _script(wanted)
    }
    return [name for name in distances if distances[name] == min(distances.values())]


def _script(language: Language) -> str:
    return language.likely_script.replace("Hang", "Kore")  # NLLB's name for Korean writing
