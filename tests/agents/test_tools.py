import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import docx
import openpyxl
import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject
from support.agents import KEY, repeat
from support.model_api import tool
from support.waiting import eventually

from postbox.runtime import process_tree

SERVER = Path(__file__).with_name("shop_server.py")


@pytest.fixture
def server_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, SERVER, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            server.kill()


def test_mcp_servers_attach_over_stdio_and_http(team, models, lead, server_url):
    team.write(f"""
        [agents.helper]
        tools = ["near", "far"]
        [agents.unlucky]
        tools = ["dud"]
        [mcp.near]
        command = ["{sys.executable}", "{SERVER}"]
        env = {{ SHOP_KEY = "${{SECRET}}" }}
        [mcp.far]
        url = "{server_url}"
        headers = {{ Authorization = "Bearer ${{SECRET}}" }}
        only = ["price"]
        instructions = "Far prices lack the tax."
        [mcp.dud]
        url = "{models.url}/nothing?key=${{SECRET}}"
    """)
    team.env["SECRET"] = "the-shops-key"
    prices = [tool("near_price", item="hat"), tool("far_price", item="cap")]
    models.scripts = {"helper": [[*prices, tool("near_photo"), tool("near_refund")], repeat]}
    task, unlucky = lead.send("helper", "What do they cost?"), lead.send("unlucky", "And you?")

    team.once()

    outcome = lead.show(task.id).outcome
    assert "A hat costs 5, for the-shops-key; the model's key is None" in outcome
    assert "A cap costs 5, for Bearer the-shops-key" in outcome
    assert "(image/png, which cannot be shown)" in outcome and "refund" in outcome
    assert "far_refund" not in models.requests[0].tools
    assert "Far prices lack the tax." in models.requests[0].system
    setback = lead.show(unlucky.id).history[-1]["note"]
    assert "the MCP server dud cannot be used" in setback and "shops-key" not in setback


def test_private_tools_come_from_the_folder_or_an_entry_point_and_only_if_named(
    team, models, lead, shop
):
    team.write('[agents.helper]\ntools = ["crm", "stock"]\n[agents.plain]\nwithout = ["snooze"]')
    (tools := team.roster.with_name("tools")).mkdir()
    (tools / "unnamed.py").write_text("raise SystemExit('It was imported')")
    (tools / "crm.py").write_text(
        "from os.path import join\nprint('Loading')\n"
        "import warnings\nwarnings.warn('It is old')\n"
        "def customer(number: int): print('Looking'); return {'number': number, 'owes': 12}\n"
        "async def merge(): raise ValueError('No such pair')\n"
        "def _secret(): pass\nINSTRUCTIONS = 'Never merge unasked.'"
    )
    (record := shop.home / "site/stock-1.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: stock\nVersion: 1")
    (record / "entry_points.txt").write_text("[postbox.tools]\nstock = stock:count")
    (record.parent / "stock.py").write_text(
        "def count(): return 'x' * 150_000\ncount.INSTRUCTIONS = 'Count twice.'"
    )
    team.env["PYTHONPATH"] += f":{record.parent}"
    models.scripts = {
        "helper": [[tool("customer", number=7), tool("merge"), tool("count")], repeat]
    }
    task = lead.send("helper", "Look them up")
    lead.send("plain", "Hello")

    ran = team.once()

    assert "Looking" in ran.err and "It is old" in ran.err and "UserWarning" not in ran.err
    told = models.asked("helper")[1].news
    assert '{"number":7,"owes":12}' in told and "ValueError: No such pair" in told
    assert told.endswith("and 50000 more characters.") and lead.show(task.id).state == "done"
    helper, plain = (set(models.asked(name)[0].tools) for name in ("helper", "plain"))
    assert helper - plain == {"customer", "merge", "count", "snooze"} and "shell" not in plain
    helper, plain = (models.asked(name)[0].system for name in ("helper", "plain"))
    assert "Never merge unasked.\n\nCount twice." in helper and "merge" not in plain


def test_a_private_tool_that_hangs_holds_up_neither_its_task_nor_the_end(team, models, lead):
    team.write('[agents.helper]\ntools = ["stuck"]\ntimeout = "3s"')
    (tools := team.roster.with_name("tools")).mkdir()
    (tools / "stuck.py").write_text("import time\ndef hang(): time.sleep(600)")
    models.scripts = {"helper": [tool("hang")]}
    lead.send("helper", "Try")

    assert "stopped after 3s" in team.once().events[-1]["text"]


def test_private_tools_that_hang_leave_threads_for_later_tasks(team, models, lead):
    agents = '[agents.helper]\ntimeout = "5s"\nbackoff = "1h"\n[agents.quick]'
    team.write(agents, defaults='tools = ["own"]')
    (tools := team.roster.with_name("tools")).mkdir()
    (tools / "own.py").write_text("import time\ndef hang(): time.sleep(600)\ndef add(): return 42")
    # Together these are more calls than a shared pool has threads.
    models.scripts = {"helper": [[tool("hang")] * 30], "quick": [tool("add"), repeat]}
    running = team.start()
    for number in range(3):
        lead.send("helper", f"Try {number}")
    for _ in range(3):
        assert "stopped after 5s" in running.until("failed")["text"]

    assert lead.wait(lead.send("quick", "Add").id, timeout="90s")[0].outcome.strip() == "42"
    running.process.terminate()
    assert running.process.wait(30) == 0


def test_a_shell_sees_no_key_is_stopped_in_time_and_can_attach_its_files(team, models, lead):
    team.write('[agents.helper]\ntools = ["shell"]\nfolder = "."')
    commands = [
        tool("shell", command="env; echo 1,2 > made.csv; echo wrong >&2; exit 3"),
        tool("shell", command="sleep 600 & echo $! > child; wait", seconds=1),
    ]
    attaching = tool("attach_file", name="../sums.csv", path="made.csv")
    models.scripts = {"helper": [commands, attaching, "Attached."]}
    task = lead.send("helper", "Make it")

    team.once()

    told = models.requests[1].news
    assert "Exit code 3" in told and "wrong" in told and "PATH=" in told and KEY not in told
    assert "was stopped" in told
    child = team.roster.with_name("child").read_text().strip()
    eventually(lambda: os.popen(f"ps -o stat= -p {child}").read().strip()[:1] in "Z")
    (attached,) = map(Path, lead.show(task.id).attachments)
    assert (attached.name, attached.read_text()) == ("sums.csv", "1,2\n")


def test_a_shell_command_that_times_out_is_killed_where_there_is_no_ps(team, models, lead, shop):
    (programs := shop.home / "few").mkdir()
    for name in ("sh", "sleep"):
        (programs / name).symlink_to(shutil.which(name))
    team.env["PATH"] = str(programs)
    team.write('[agents.helper]\ntools = ["shell"]\nfolder = "."')
    command = "command -v ps || echo no ps; sleep 600 & echo $$ $! > pids; wait"
    models.scripts = {"helper": [tool("shell", command=command, seconds=2), repeat]}
    task = lead.send("helper", "Run it")

    team.once()

    assert "was stopped.\nno ps" in lead.show(task.id).outcome
    pids = team.roster.with_name("pids").read_text().split()
    assert [process_tree.start_time(int(pid)) for pid in pids] == ["", ""]


def write_pdf(path, text):
    writer, stream = pypdf.PdfWriter(), DecodedStreamObject()
    page = writer.add_blank_page(200, 200)
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    page["/Resources"][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
    stream.set_data(f"BT /F 12 Tf 9 9 Td ({text}) Tj ET".encode())
    page.replace_contents(stream)
    writer.write(path)


def test_attachments_are_read_as_text_and_no_other_file_is(team, models, lead, tmp_path):
    team.write('[agents.helper]\ntools = ["read_attachment"]')
    (folder := tmp_path / "files").mkdir()
    write_pdf(folder / "a.PDF", "In the invoice")
    (letter := docx.Document()).add_paragraph("In the letter")
    letter.save(folder / "b.docx")
    (book := openpyxl.Workbook()).active.append(["In the sheet", 42])
    book.save(folder / "c.xlsx")
    (folder / "d.html").write_text("<p>In the <b>page</b></p>")
    (folder / "e.csv").write_bytes("\ufeffIn the café\r\n".encode() + b"x" * 50_000 + b"The end")
    (folder / "f.png").write_bytes(b"\x89PNG\0\0")
    (folder / "g.pdf").write_text("Not one")
    task = lead.send("helper", "Read them", attach=sorted(folder.iterdir()))
    reading = [tool("read_attachment", path=path) for path in (*task.attachments, str(team.roster))]
    reading.append(tool("read_attachment", path="e.csv", start=50_000))
    reading.append(tool("attach_file", name="roster", path=str(team.roster)))
    models.scripts = {"helper": [reading, "Read."]}

    team.once()

    told = models.requests[1].news
    for text in ("invoice", "letter", "sheet\t42", "page", "café\nx"):
        assert f"In the {text}" in told
    assert "It goes on at start=50000" in told and "xThe end" in told
    assert (told.count("cannot be read as text"), told.count("is not an attached file")) == (2, 2)


def test_the_mailbox_is_searched_and_a_long_answer_is_attached(team, models, lead, shop):
    team.write("[agents.helper]")
    earlier = shop.send("lead", "api", "Price the hats")
    shop.ok("api", "claim", earlier)
    shop.ok("api", "report", earlier, "Five each")
    essay = "é" * lead.config.max_envelope_bytes
    noting = tool("attach_file", name="notes.txt", text="Noted")
    models.scripts = {"helper": [tool("search_mailbox", words="hats"), noting, essay]}
    task = lead.send("helper", "What did the hats cost?")

    team.once()

    assert "Outcome: Five each" in (found := models.requests[1].news) and "What did" not in found
    done = lead.show(task.id)
    assert [Path(path).read_text() for path in done.attachments] == ["Noted", essay]
    assert done.outcome.endswith("The whole answer is attached.")
