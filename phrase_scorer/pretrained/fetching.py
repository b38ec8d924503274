"""Finding a pretrained model's files. Only settings, vocabularies and safetensors are taken."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from moses_bridge.core.errors import InputError
from moses_bridge.io.json_files import read_json, write_json
from moses_bridge.io.work_folder import RECORD
from phrase_scorer.pretrained.naming import PretrainedName

log = logging.getLogger(__name__)

CONFIG = "config.json"

_PATTERNS = ["*.json", "*.safetensors", "*.spm", "*.model", "*.txt"]
_PICKLES = "pytorch_model*.bin"
_CONVERTER = "SFconvertbot"
_LIBRARIES = ("transformers", "huggingface_hub")


class Fetched(NamedTuple):
    folder: Path
    revision: str  # the hub's commit; empty for the user's own folder

    @property
    def files(self) -> list[Path]:
        files = (file for pattern in _PATTERNS for file in self.folder.glob(pattern))
        return sorted(file for file in files if file.name != RECORD)


class _WeightIndex(msgspec.Struct):
    weight_map: dict[str, str]


def require_extra() -> None:
    if not all(map(find_spec, _LIBRARIES)):
        cure = 'In the folder of phrase-scorer, run: pip install ".[pretrained]"'
        raise InputError("pretrained models need libraries that are not installed", cure=cure)


def fetch(name: PretrainedName) -> Fetched:
    """Download what Hugging Face's cache lacks."""
    require_extra()
    fetched = Fetched(name.folder, "") if name.folder else _download(name.name, name.revision)
    check_files(fetched.folder, str(name))
    return fetched


def check_files(folder: Path, label: str) -> None:
    if not (folder / CONFIG).is_file():
        raise InputError(f"not a Transformers model: it has no {CONFIG}", label)
    config, index = read_json(folder / CONFIG, dict[str, Any]), "model.safetensors.index.json"
    weights = [config["transformers_weights"]] if "transformers_weights" in config else []
    if (folder / index).is_file():
        weights += read_json(folder / index, _WeightIndex).weight_map.values()
    weights = weights or ["model.safetensors"]
    if not all(
        str(name).endswith(".safetensors") and (folder / name).is_file() for name in weights
    ):
        cause = "it has no safetensors weights, and pickled ones are never loaded"
        cure = (
            "If you trust it, load it with Transformers, and give hf: its save_pretrained folder."
        )
        raise InputError(cause, label, cure=cure)
    if "quantization_config" in config or (folder / "adapter_config.json").exists():
        raise InputError("quantised models and adapters are not supported", label)


@cache
def _download(name: str, revision: str) -> Fetched:
    folder = _snapshot(name, revision)
    if not any(folder.glob("*.safetensors")):
        folder = _converted(name, folder.name) or folder
    log.info(f"hf:{name} is at revision {folder.name}.")
    return Fetched(folder, folder.name)


def _snapshot(name: str, revision: str) -> Path:
    """A folder of the cache, which is named after its commit."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        disable_progress_bars()
    with _asking_the_hub(name, "cannot be fetched"):
        place = snapshot_download(
            name, revision=revision or None, allow_patterns=_PATTERNS, ignore_patterns="*/*"
        )
    return Path(str(place))


def _converted(name: str, commit: str) -> Path | None:
    """The safetensors that Hugging Face's own robot made of this commit's pickled weights.

    The answer is recorded beside the hub's cache, so that later runs need no network.
    """
    from huggingface_hub import cached_assets_path

    record = cached_assets_path("phrase-scorer", name, "conversions") / f"{commit}.json"
    if record.is_file():
        return _snapshot(name, read_json(record, str))
    with _asking_the_hub(name, "it has no safetensors weights, and no conversion can be looked up"):
        request = _conversion_request(name, commit)
    if not request:
        return None
    log.info(f"hf:{name} has only pickled weights, so their conversion in {request} is taken.")
    folder = _snapshot(name, request)
    write_json(record, folder.name)
    return folder


def _conversion_request(name: str, commit: str) -> str | None:
    """The robot's pull request whose pickled weights are the same files as the commit's."""
    from huggingface_hub import RepoFile, get_repo_discussions, list_repo_tree

    def pickles(revision: str | None) -> dict[str, str]:
        files = (f for f in list_repo_tree(name, revision=revision) if isinstance(f, RepoFile))
        return {file.path: file.blob_id for file in files if fnmatch(file.path, _PICKLES)}

    current = pickles(commit)
    for request in get_repo_discussions(name, author=_CONVERTER, discussion_status="open"):
        is_conversion = request.is_pull_request and request.author == _CONVERTER
        if is_conversion and current and pickles(request.git_reference) == current:
            return request.git_reference
    return None


@contextmanager
def _asking_the_hub(name: str, failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's errors share no other base
        said = " ".join(str(error).split("\n\n")[0].split())[:200]
        cure = "Check the name and the connection, or give a folder, as in hf:./model."
        raise InputError(f"{failure} ({said})", f"hf:{name}", cure=cure) from None
