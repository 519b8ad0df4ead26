"""Doctor's check that each mail link can log in to both of its servers."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator
from shlex import quote

from postbox.config.links import Link, read_links
from postbox.desk import Desk
from postbox.links.due_job import desk_for
from postbox.model.problems import ERROR, Problem
from postbox.runtime import extras
from postbox.runtime.launch import own_command


def problems(box: Desk) -> Iterator[Problem]:
    for link in read_links(box.directory).values():
        if link.kind == "mail" and link.serves(box.config.tenant):
            if error := _login_error(box, link):
                fix = f"postbox link verify {link.name} --dir {quote(box.directory)}"
                yield Problem(ERROR, f"the mail link {link.name} is down: {error}", fix)


def _login_error(box: Desk, link: Link) -> str:
    if extras.is_present("mail"):
        from postbox.links.mail import kind

        ok, text = kind.verify(desk_for(box, link), link)
        return "" if ok else text
    # Use a subprocess, because without the extra this verb hands over to an installed postbox.
    words = ["link", "verify", link.name, "--dir", box.directory, "--json"]
    ran = subprocess.run([*own_command(), *words], capture_output=True, text=True, check=False)
    rows = json.loads(ran.stdout or "{}").get("links")
    message: str = rows[0]["text"] if rows else ran.stderr.strip().removeprefix("postbox: ")
    return message if ran.returncode else ""
