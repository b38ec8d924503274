"""The page in Chromium, and the tokenising that it offers."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

from phrase_scorer.server.typed_text import TypedText, moved_ranges
from phrase_scorer.server.web_server import load_pairs
from tests.promises.support import unpack
from tests.server.support import serving, wait_until
from tests.support import run

FLAGS = [
    "--headless",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, server, pair=None, width=1100):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.get(server.url)
        wait_until(lambda: self.text("#formats"))
        if pair:
            next(option for option in self.all("option") if option.text == pair).click()

    def __call__(self, selector):
        return self.driver.find_element("css selector", selector)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def translate(self, text):
        """Paste the text, as the driver cannot type every character."""
        script = "source.value = arguments[0]; source.dispatchEvent(new Event('input'));"
        script += "return document.getElementById('waiting').textContent"
        assert self.driver.execute_script(script, text) == "Translating"
        self("#source").send_keys(Keys.CONTROL, Keys.ENTER)
        wait_until(lambda: not self.text("#waiting"))
        return self.text("#output")


@pytest.fixture(scope="module")
def page():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS, "--no-sandbox"] if is_root else FLAGS:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield Page(chrome)


def test_an_ordinary_sentence_for_a_tokenised_system(page, server):
    page.open(server)
    page("#source").send_keys("Delete the image.")
    assert wait_until(lambda: page.text("#output")) == "Supprimer l'image."
    assert page.text("#reading") == "It read: delete the image ."
    word = next(word for word in page.all("#output span") if "image" in word.text)
    ActionChains(page.driver).move_to_element(word).perform()
    assert page.text("mark") == "image"
    assert "runner-up" in page.text("#explanation")
    page.all("#candidates button")[1].click()
    assert page.text("#output") == page.texts("#candidates button")[1] != "Supprimer l'image."
    page("#tokenise").click()
    wait_until(lambda: "takes tokenised text" in page.text("#reading"))
    loaded = page.driver.execute_script("return performance.getEntriesByType('resource')")
    assert all(resource["name"].startswith(server.url) for resource in loaded)
    assert page.driver.get_log("browser") == []


def test_correcting_right_to_left_text_by_keyboard_on_a_phone(page, learner):
    page.open(learner, width=340)
    assert page.translate("zork") == "zork"
    assert page("#output").value_of_css_property("direction") == "rtl"
    assert page.text("#notes") == "Unknown words: zork"
    assert page.translate("open red file") == "פתח קובץ אדום"
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 340
    page.press(Keys.TAB * 3)
    assert page.text("mark") == "open"
    page.press(Keys.ARROW_LEFT)
    assert (page.text("mark"), page.text("#pointed")) == ("file", "“קובץ” translates “file”")
    page.press(Keys.SHIFT, Keys.TAB)
    page.press(Keys.ENTER)
    page.press(" מאוד", Keys.TAB, Keys.ENTER)
    wait_until(lambda: page.text("#pointed") == "The correction is saved.")
    assert page.text("#output") == "פתח קובץ אדום מאוד"
    assert page.text("#origin") == "Proposed by the memory"
    assert "אדום מאוד" in Path("corrections.tsv").read_text()


def test_text_stays_text_and_errors_are_shown(page, server):
    page.open(server, "English → German")
    assert "<img src=x>" in page.translate("😀 <img src=x> open file")
    ActionChains(page.driver).move_to_element(page.all("#output span")[-1]).perform()
    assert page.text("mark") == "file"
    assert not page.all("main img")
    page("#correct").click()
    assert "--corrections" in page("#error").text
    assert page.translate("a " * 1001) == ""
    assert "1,001 words" in page("#error").text


def test_a_file(page, server):
    page.open(server, "English → German")
    for name, content in (("bad.txt", b"caf\xe9\n"), ("good.md", b"# open *red* file\n")):
        Path(name).write_bytes(content)
        page("#file").send_keys(str(Path(name).absolute()))
        page("#send").click()
        wait_until(lambda: not page.text("#file-waiting"))
        assert ("bad.txt:1" in page("#file-error").text) == (name == "bad.txt")
    path = page("#download").get_attribute("href").removeprefix(server.url)
    assert server.send(path).body.decode() == "# öffne *rote* datei\n"


def test_a_hybrid_beside_its_parts_behind_a_key(page):
    unpack("experiment-2")
    text = Path("news.en").read_text().splitlines()[0]
    expected = [
        run("hybrid-mt", "translate", "--model=out", *system, stdin=text).stdout.strip()
        for system in (["--system=smt"], ["--system=rnnsearch"], [])
    ]
    with serving(load_pairs(["out"]), key="sesame") as server:
        page.open(server)
        page("#tokenise").click()
        page.translate(text)
        assert "key" in page("#error").text
        page("#key").send_keys("sesame", Keys.ENTER)
        wait_until(lambda: page.text("#output") and "…" not in page.texts("#systems dd"))
        assert page.texts("#systems dt") == ["Phrase-based", "Neural", "Hybrid"]
        assert page.texts("#systems dd") == expected
    page.translate("open")
    assert page("#error").text == "The server cannot be reached."


def test_typed_text_is_tokenised_like_the_table(pairs):
    assert pairs.all[0].typed[0].tokenised("I can't!\nSave") == "i can &apos;t !\nsave"
    cased = TypedText("en", [("in", "Paris"), ("Paris",), ("the", "'s")])
    assert cased.tokenised("The Louvre's door\nParis") == "the Louvre 's door\nParis"


@given(st.lists(st.sampled_from(["cat", "dog", "naïve", "mile", "42"]), min_size=1), st.data())
def test_ranges_move_with_their_words(words, data):
    joints = data.draw(st.lists(st.sampled_from([" ", "  ", "\n"]), min_size=len(words)))
    old, new = " , ".join(words), "".join(f"{w},{j}" for w, j in zip(words, joints, strict=False))
    starts = [len(" , ".join([*words[:at], ""])) for at in range(len(words))]
    ranges = [(start, start + len(word)) for start, word in zip(starts, words, strict=True)]
    assert [new[start:stop] for start, stop in moved_ranges(ranges, old, new)] == words
