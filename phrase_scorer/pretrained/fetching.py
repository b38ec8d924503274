"""Finding a pretrained model's files. Only settings, vocabularies and safetensors are taken."""

import logging
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from moses_bridge.core.errors import InputError
from moses_bridge.io.json_files import read_json
from phrase_scorer.pretrained.naming import PretrainedName

log = logging.getLogger(__name__)

CONFIG = "config.json"

_PATTERNS = ["*.json", "*.safetensors", "*.spm", "*.model", "*.txt"]
_LIBRARIES = ("transformers", "huggingface_hub", "pycountry")


class Fetched(NamedTuple):
    folder: Path
    revision: str  # the hub's commit; empty for the user's own folder

    @property
    def files(self) -> list[Path]:
        return sorted(file for pattern in _PATTERNS for file in self.folder.glob(pattern))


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
    weights = [config.get("transformers_weights", "model.safetensors")]
    if (folder / index).is_file():
        weights = list(read_json(folder / index, dict[str, Any]).get("weight_map", {}).values())
    if not all(str(own).endswith(".safetensors") and (folder / own).is_file() for own in weights):
        cause = "it has no safetensors weights, and pickled ones are never loaded"
        cure = "Name a revision that has them, as in hf:NAME@refs/pr/4, or convert a copy."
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
    log.info(f"hf:{name} is at revision {folder.name}.")
    return Fetched(folder, folder.name)
