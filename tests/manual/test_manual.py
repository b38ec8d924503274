"""The manual's examples run, its links lead somewhere, and it shows the API as it is."""

import inspect
import re
import shutil
from contextlib import chdir
from functools import partial
from pathlib import Path

import pytest

import phrase_scorer
from tests.experiment.support import run_stages_in_process
from tests.manual.examples import BLOCK, blocks_of, run_page, write_inputs
from tests.support import ROOT
from tests.tables.support import TINY

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITHOUT_EXAMPLES = ("development.md", "input-rules.md", "results.md", "server.md")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with chdir(folder):
        write_inputs()
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, inputs, monkeypatch):
    shutil.copytree(inputs, Path.cwd(), dirs_exist_ok=True)
    run_stages_in_process(monkeypatch)
    for call, budget in (
        ("score_table", {"set": TINY | {"updates": 2}}),
        ("tune_system", {"rounds": 2, "nbest_size": 3}),
    ):
        monkeypatch.setattr(phrase_scorer, call, partial(getattr(phrase_scorer, call), **budget))
    assert run_page(blocks_of(page)) or page.name in WITHOUT_EXAMPLES


def test_few_examples_are_left_out():
    marks = [block.mark for page in PAGES for block in blocks_of(page) if block.mark]
    assert set(marks) <= {"file", "not run"}
    assert marks.count("not run") <= 7


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_source_names_only_pages_that_exist():
    folders = ("moses_bridge", "phrase_scorer", "scripts")
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        for page in re.findall(r"docs/[\w-]+\.md", file.read_text()):
            assert (ROOT / page).exists(), f"{file} names {page}"


def test_the_benchmarks_behind_the_results_exist():
    named = set(re.findall(r"`(\w+\.py)", (ROOT / "docs" / "results.md").read_text()))
    assert named <= {script.name for script in (ROOT / "scripts").iterdir()}


def test_the_api_page_shows_every_public_name_with_its_real_parameters():
    text = prose_of(ROOT / "docs" / "api.md")
    assert set(phrase_scorer.__all__) <= set(re.findall(r"`(\w+)", text))
    for name, shown in re.findall(r"`(\w+)\(([^)]+)\)`", text):
        parameters = list(inspect.signature(getattr(phrase_scorer, name)).parameters)
        positional, _, keywords = shown.partition("*")
        positional = re.findall(r"(\w+)(?:=\w+)?", positional)
        assert parameters[: len(positional)] == positional, name
        assert set(re.findall(r"\w+", keywords)) <= set(parameters), name
