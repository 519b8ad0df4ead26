"""`postbox board` as a real process, and Chromium to look at it with."""

import http.client
import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from support.shop import REPOSITORY


class Board:
    def __init__(self, folder, environment, *words):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "postbox", "board", "--json", *words],
            cwd=folder,
            env={**environment, "PYTHONPATH": str(REPOSITORY / "src")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started = json.loads(self.process.stdout.readline())
        assert started["ok"], started
        self.url = started["url"]
        self.address, _, token = self.url.partition("#token=")
        self.token, self.port = unquote(token), urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.stop()

    def stop(self):
        """As Ctrl-C does. Gives what it wrote to stderr."""
        self.process.send_signal(signal.SIGINT)
        errors = self.process.communicate(timeout=60)[1]
        assert "Traceback" not in errors, errors
        return errors

    def request(self, path, body=None, **headers):
        """Gives the response, with its `text`. A body makes it a POST."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        sent = {name.replace("_", "-"): value for name, value in headers.items() if value}
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, data, sent)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def api(self, path, body=None):
        return json.loads(self.request(f"/api/{path}", body).text)


@contextmanager
def chromium(path):
    # Chromium must not call home either.
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[no_names])
        yield browser
        browser.close()


def lane(page, name):
    return page.get_by_role("region", name=name, exact=True)


def card(page, lane_name, subject):
    return lane(page, lane_name).get_by_role("link").filter(has_text=subject)


def need(page, text):
    """An entry under "Needs you"."""
    return lane(page, "Needs you").locator(".opens").filter(has_text=text)


def open_card(page, item_id):
    page.evaluate("(id) => { location.hash = `card=${id}` }", item_id)
    return page.locator("#detail")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def assert_accessible(page):
    page.wait_for_function(
        "() => !document.querySelector('[aria-disabled]') && !document.getAnimations().length"
    )
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
