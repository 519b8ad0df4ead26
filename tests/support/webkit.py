"""WebKit, the engine of Safari, on a virtual screen and driven by Selenium."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress

from selenium.common import exceptions
from selenium.webdriver import Remote, WebKitGTKOptions
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.common.proxy import Proxy, ProxyType
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.remote_connection import RemoteConnection
from selenium.webdriver.support.wait import WebDriverWait

from support.parts import require
from support.ports import free_port
from support.waiting import eventually

PATIENCE_S = 30
# The page ignores a click that comes just after another, or just after its control appeared.
_CLICK_PAUSE_S = 0.6
# The driver's own `text` leaves out whatever is in an element that clips its overflow.
_FIRST_VISIBLE = """
    const [css, text] = arguments;
    return [...document.querySelectorAll(css)].find((one) =>
        one.checkVisibility({ visibilityProperty: true })
        && (one.innerText ?? one.textContent).includes(text));
"""
_PASSING = (
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
    exceptions.StaleElementReferenceException,
)


@contextmanager
def webkit():
    """Selenium only connects to the driver, so its manager, which downloads, never runs."""
    driver_program, screen_program = require("WebKitWebDriver"), require("Xvfb")
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        environment = {"PATH": os.environ["PATH"], "HOME": home, "XDG_RUNTIME_DIR": home}
        # Xvfb picks a free display, and prints its number once it is ready.
        words = [
            screen_program,
            "-displayfd",
            "1",
            "-screen",
            "0",
            "1600x1000x24",
            "-nolisten",
            "tcp",
        ]
        screen = stack.enter_context(_running(words, environment, stdout=subprocess.PIPE))
        display = screen.stdout.readline().strip()
        assert display, "Xvfb did not start"
        environment |= {
            "DISPLAY": f":{display}",
            "LANG": "C.UTF-8",
            # These keep GTK from starting a message bus, which would outlive the test.
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "GSETTINGS_BACKEND": "memory",
            "NO_AT_BRIDGE": "1",
        }
        port = free_port()
        words = [driver_program, "--host=127.0.0.1", f"--port={port}"]
        stack.enter_context(_running(words, environment))
        eventually(lambda: _is_listening(port), PATIENCE_S)
        address, direct = f"http://127.0.0.1:{port}", Proxy({"proxyType": ProxyType.DIRECT})
        config = ClientConfig(address, proxy=direct, timeout=4 * PATIENCE_S)
        driver = Remote(RemoteConnection(client_config=config), options=WebKitGTKOptions())
        stack.callback(driver.quit)
        driver.set_window_size(1440, 900)
        yield driver


def find(driver, css, text=""):
    """Waits for a visible element that matches `css` and contains `text`, and gives the first."""
    return _wait(driver, lambda: _visible(driver, css, text), f'no {css} shows "{text}"')


def click(driver, css, text=""):
    """Clicks what `find` gives, once the page would take the click."""

    def attempt():
        if not _visible(driver, css, text):
            return False
        time.sleep(_CLICK_PAUSE_S)
        element = _visible(driver, css, text)
        held = "return !!arguments[0].closest('[inert], [aria-disabled=true], :disabled')"
        if not element or driver.execute_script(held, element):
            return False
        element.click()
        return True

    _wait(driver, attempt, f'no {css} with "{text}" takes a click')


def fill(driver, css, text):
    field = find(driver, css)
    field.clear()
    # The driver drops a plain line break.
    field.send_keys(text.replace("\n", Keys.ENTER))


def _visible(driver, css, text):
    return driver.execute_script(_FIRST_VISIBLE, css, text)


def _wait(driver, condition, failure):
    return WebDriverWait(driver, PATIENCE_S, 0.1, _PASSING).until(lambda _: condition(), failure)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _running(words, environment, **streams):
    """The program gets a process group of its own, so that its children end with it."""
    with subprocess.Popen(
        words, env=environment, text=True, start_new_session=True, **streams
    ) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE_S)
            process.kill()
