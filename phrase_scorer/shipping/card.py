"""The short text that tells a reader what an exported folder holds."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from moses_bridge.distilling.distilled_system import marking_column
from moses_bridge.io.work_folder import visible_files
from moses_bridge.io.writing import write_lines
from phrase_scorer.pretrained import naming
from phrase_scorer.pretrained.copies import read_pretrained_manifest
from phrase_scorer.shipping.export_folder import CARD
from phrase_scorer.translators.system_spec import SystemSpec

_USE = """
To translate, with phrase-scorer installed:

    hybrid-mt translate --model FOLDER < source > translation
    python -c 'import phrase_scorer; print(phrase_scorer.load("FOLDER").translate(["a sentence"]))'

The text must be like the training text: raw if that was raw, and otherwise tokenised alike.
The files are verified on loading, so change none but this one."""
_WITH_MOSES = """
Moses runs the phrase-based part, from inside this folder:

    moses -f moses.ini < source > translation"""
_WITH_TOKENS = """
Moses runs the phrase-based part, from inside this folder:

    hybrid-mt tokenise --pipeline text-pipeline.json --source source | moses -f moses.ini |
    hybrid-mt tokenise --pipeline text-pipeline.json --source source --restore - > translation"""


def write_card(folder: Path, spec: SystemSpec, facts: Mapping[str, str]) -> None:
    libraries = (f"{name} {version(name)}" for name in ("phrase-scorer", "torch", "sacrebleu"))
    made_with = ", ".join([*libraries, f"Python {platform.python_version()}"])
    rows = {"System": spec.system, "Parts": _parts(spec), **facts}
    for file in sorted(folder.glob(f"*/{naming.MANIFEST}")):
        origin = read_pretrained_manifest(file.parent).origin
        rows[f"The folder {file.parent.name}"] = f"a copy of {origin}, under that model's licence"
    rows["Text in this folder"] = text_held(spec)
    rows |= {"Sizes": _sizes(folder), "Made with": made_with}
    lines = ["A translator exported by phrase-scorer", "", *(f"{k}: {v}" for k, v in rows.items())]
    with_moses = _WITH_TOKENS if spec.pipeline else _WITH_MOSES
    write_lines(folder / CARD, [*lines, _USE, *([with_moses] if spec.decoder else [])])


def pair_files(spec: SystemSpec) -> list[Path]:
    """The system's files that hold whole pairs of its training text."""
    parts = filter(None, (spec.rescoring, spec.pool))
    files = [f.path for part in parts for f in part.features if f.kind == "memory" and f.path]
    return [*files, spec.training_pairs] if spec.training_pairs else files


def text_held(spec: SystemSpec) -> str:
    """What a recipient can read of the text that the system was trained on."""
    held = [f"whole training pairs, in {file.name}" for file in pair_files(spec)]
    if spec.decoder:
        held.append("phrases and n-grams of the training text, which can be whole short lines")
        if marking_column(spec.decoder.read_ini()) is not None:
            held.append("phrases of the further source text, and of its teacher's translations")
    if spec.beams or spec.rescoring:
        held.append("the words of the networks' vocabularies")
    if spec.pipeline:
        held.append("what the text pipeline learnt, such as the usual case of words")
    return "; ".join(held)


def _sizes(folder: Path) -> str:
    parts = sorted(folder.glob("[!.]*"))
    sizes = {part.name: sum(f.stat().st_size for f in visible_files(part)) for part in parts}
    large = (f"{name} {size / 1e6:,.1f} MB" for name, size in sizes.items() if size >= 1e5)
    return ", ".join([*large, f"{sum(sizes.values()) / 1e6:,.1f} MB in all"])


def _parts(spec: SystemSpec) -> str:
    parts = ["a phrase-based decoder"] if spec.decoder else []
    if spec.rescoring:
        parts.append(f"rescoring by {', '.join(f.name for f in spec.rescoring.features)}")
    parts += (f"the beam of {' with '.join(m.name for m in members)}" for members in spec.beams)
    parts += (f"the beam of {path.name}" for path in spec.pretrained)
    if spec.pool:
        parts.append(f"a choice by {', '.join(f.name for f in spec.pool.features)}")
    return "; ".join(parts)
