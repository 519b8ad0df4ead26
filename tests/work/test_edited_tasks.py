"""A worker that takes up an edited task again does what it says now."""

import json

INIT = json.dumps({"type": "system", "subtype": "init", "session_id": "s1"})
RESULT = json.dumps({"type": "result", "subtype": "success", "result": "Done"})
TURN = json.dumps({"type": "assistant", "message": {"id": "m", "content": []}})
# It keeps what it is told, up to the line that has the task.
CLIENT = f"""#!/bin/sh
while read -r line; do
    printf '%s\\n' "$line" > ~/told
    case $line in *"The task ("*) break ;; esac
done
echo '{INIT}'; echo '{TURN}'; echo '{RESULT}'
"""


def test_a_resumed_session_is_given_the_new_text(shop):
    program, told = shop.home / "bin/claude", shop.home / "told"
    program.write_text(CLIENT)
    program.chmod(0o755)
    task = shop.send("lead", "api", "Add GET /helth", "--review")
    shop.ok("lead", "edit", task, "Add GET /health")
    shop.ok("api", "work", "--once", "--client", "claude")
    assert "has been edited" not in told.read_text()

    shop.ok("lead", "review", "reject", task, "My mistake")
    shop.ok("lead", "edit", task, "Add GET /status")
    shop.ok("api", "work", "--once", "--client", "claude")

    assert shop.ok("lead", "show", task).json["runs"][-1]["resumed"]
    assert all(text in told.read_text() for text in ("/status", "has been edited", "My mistake"))
    assert "/health" not in told.read_text()
