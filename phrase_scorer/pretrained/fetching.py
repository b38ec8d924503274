"""Finding a pretrained model's files. Only settings, vocabularies and safetensors are taken."""

import logging
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from moses_bridge.core.errors import InputError
from moses_bridge.io.json_files import read_json
from phrase_scorer.pretrained.naming import PretrainedName

log = logging.getLogger(__name__)

CONFIG = "config.json"

_PATTERNS = ["*.json", "*.safetensors", "*.spm", "*.model", "*.txt"]
_CONVERTER = "SFconvertbot"
_LIBRARIES = ("transformers", "huggingface_hub", "pycountry")


class Fetched(NamedTuple):
    folder: Path
    revision: str  # the hub's commit; empty for the user's own folder

    @property
    def files(self) -> list[Path]:
        return sorted(file for pattern in _PATTERNS for file in self.folder.glob(pattern))


class _WeightIndex(msgspec.Struct):
    weight_map: dict[str, str]


def require_extra() -> None:
    if not all(map(find_spec, _LIBRARIES)):
        cure = 'In the folder of phrase-scorer, run: pip install ".[pretrained]"'
        raise InputError("pretrained models need libraries that are not installed", cure=cure)


def fetch(name: PretrainedName) -> Fetched:
    """Download what Hugging Face's cache lacks."""
    require_extra()
    found = Fetched(name.folder, "") if name.folder else _download(name.name, name.revision)
    check_files(found.folder, str(name))
    return found


def check_files(folder: Path, label: str) -> None:
    if not (folder / CONFIG).is_file():
        raise InputError(f"not a Transformers model: it has no {CONFIG}", label)
    config, index = read_json(folder / CONFIG, dict[str, Any]), "model.safetensors.index.json"
    weights = [config["transformers_weights"]] if "transformers_weights" in config else []
    if (folder / index).is_file():
        weights += read_json(folder / index, _WeightIndex).weight_map.values()
    weights = weights or ["model.safetensors"]
    if not all(str(own).endswith(".safetensors") and (folder / own).is_file() for own in weights):
        cause = "it has no safetensors weights, and pickled ones are never loaded"
        cure = (
            "If you trust it, load it with Transformers, and give hf: its save_pretrained folder."
        )
        raise InputError(cause, label, cure=cure)
    if "quantization_config" in config or (folder / "adapter_config.json").exists():
        raise InputError("quantised models and adapters are not supported", label)


@cache
def _download(name: str, revision: str) -> Fetched:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        disable_progress_bars()
    try:
        place = snapshot_download(
            name, revision=revision or None, allow_patterns=_PATTERNS, ignore_patterns="*/*"
        )
    except Exception as error:  # the hub's errors share no other base
        said = " ".join(str(error).split("\n\n")[0].split())[:200]
        cure = "Check the name and the connection, or give a folder, as in hf:./model."
        raise InputError(f"cannot be fetched ({said})", f"hf:{name}", cure=cure) from None
    folder = Path(str(place))
    if not (revision or any(folder.glob("*.safetensors"))) and (converted := _conversion(name)):
        log.info(f"hf:{name} has only pickled weights, so {converted} is taken.")
        return _download(name, converted)
    log.info(f"hf:{name} is at revision {folder.name}.")
    return Fetched(folder, folder.name)


def _conversion(name: str) -> str | None:
    """The pull request in which Hugging Face's own robot adds safetensors, if there is one."""
    from huggingface_hub import get_repo_discussions

    with suppress(Exception):  # without it, the missing weights are reported
        for each in get_repo_discussions(name, author=_CONVERTER, discussion_status="open"):
            if each.is_pull_request and each.author == _CONVERTER:
                return each.git_reference
    return None
