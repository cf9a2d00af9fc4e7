"""A real browser."""

import os
import shutil
from functools import lru_cache

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a compilation's page. Any error, dialog or request then fails the test."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
    file = tmp_path / "page.html"
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url == file.as_uri() or trouble.append(sent.url))

    def visit(compilation, width=1280):
        file.write_bytes(_page(compilation))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto("about:blank")
        page.goto(file.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        links = "[...document.querySelectorAll('a')].map(a => a.getAttribute('href').slice(1))"
        assert page.evaluate(f"{links}.filter(id => !document.getElementById(id))") == []
        return page

    yield visit
    page.close()
    assert trouble == []


@lru_cache(4)
def _page(compilation):
    return compilation.files(["html"])[f"{compilation.name}.html"]
