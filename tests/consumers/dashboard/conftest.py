import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import require


@pytest.fixture
def page():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = require(next(found, None), "Chromium")
    expect.set_options(timeout=45_000)
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=program).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1") or faults.append(r.url))
        # The page's loop catches the faults of its own code, and logs them.
        page.on("console", lambda said: "TypeError: Can" in said.text and faults.append(said.text))
        yield page
        assert not faults
