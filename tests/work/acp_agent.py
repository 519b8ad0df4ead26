"""A scripted ACP agent. Its argument is a JSON file, which has the steps to take at each method.

A step is a message to send, text to print as it is, or a number to exit with. A `result` or an
`error` answers the request. All that it receives is added to the file's name with `.heard`.
"""

import json
import sys
from pathlib import Path


def receive():
    line = sys.stdin.readline() or sys.exit()
    with open(f"{sys.argv[1]}.heard", "a") as heard:
        heard.write(line)
    return json.loads(line)


def take(step, request):
    if isinstance(step, int):
        sys.exit(step)
    if isinstance(step, str):
        print(step, flush=True)
        return
    answered = {} if "method" in step else {"id": request["id"]}
    print(json.dumps({"jsonrpc": "2.0", **answered, **step}), flush=True)
    if "method" in step and "id" in step:
        receive()


if __name__ == "__main__":
    script = json.loads(Path(sys.argv[1]).read_text())
    while request := receive():
        for step in script.get(request.get("method"), ()):
            take(step, request)
