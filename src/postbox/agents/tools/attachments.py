"""Files that come with a task, and files that go with the answer."""

from __future__ import annotations

import asyncio
import os
import sys

from pydantic_ai import RunContext

from postbox.agents.assignment import Assignment
from postbox.agents.roster.schema import SHELL
from postbox.errors import UsageError
from postbox.model.envelope import MAX_ATTACHED_BYTES, MAX_ATTACHMENTS
from postbox.model.text import one_line

_PAGE, _TIMEOUT_S = 50_000, 60
_CONVERTER = os.path.join(os.path.dirname(__file__), "to_text.py")


async def attach_file(
    ctx: RunContext[Assignment], name: str, text: str | None = None, path: str | None = None
) -> str:
    """Attach a file to your answer.

    Args:
        name: What to call it, such as report.csv.
        text: Its content, for a new file.
        path: Or else the path of a file that was attached to a task or to a coworker's answer.
    """
    work, name = ctx.deps, _file_name(name)
    if (text is None) == (not path):
        raise UsageError("give either text or path")
    source = {"path": await _resolved(work, path)} if path else {"text": text or ""}
    files = {**work.transcript.own.files, name: source}
    sizes = (_size(source) for source in files.values())
    # Reserve one file and 1 MiB, in case the answer is too long and must be attached.
    if len(files) >= MAX_ATTACHMENTS or sum(sizes) > MAX_ATTACHED_BYTES - (1 << 20):
        max_mib = (MAX_ATTACHED_BYTES >> 20) - 1
        raise UsageError(f"at most {MAX_ATTACHMENTS - 1} files and {max_mib} MiB fit")
    work.transcript.own.files = files
    return f"{name} will go with your answer."


async def read_attachment(ctx: RunContext[Assignment], path: str, start: int = 0) -> str:
    """Read an attached file as text: PDF, Word, Excel, HTML, or any text file.

    Args:
        path: As the task gives it.
        start: The character to begin at, for a long file.
    """
    real, start = await _resolved(ctx.deps, path), max(start, 0)
    # The file is untrusted, so it is parsed in a subprocess that can be killed.
    command = (sys.executable, "-P", _CONVERTER, real, str(start), str(_PAGE))
    pipe = asyncio.subprocess.PIPE
    reader = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)
    try:
        text, errors = await asyncio.wait_for(reader.communicate(), _TIMEOUT_S)
    except TimeoutError:
        raise UsageError(f"it could not be read within {_TIMEOUT_S} seconds") from None
    finally:
        if reader.returncode is None:
            reader.kill()
            await reader.wait()
    if reader.returncode:
        why = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise UsageError(f"it cannot be read as text ({one_line(why)})")
    return text.decode() or "It holds no text."


async def _resolved(work: Assignment, path: str) -> str:
    return await work.with_lease(lambda: permitted(work, path))


def permitted(work: Assignment, path: str) -> str:
    """Resolve the path of an attachment in the agent's sight, or of any file if it has a shell.

    The refusal is the same for another person's file as for one that does not exist.
    """
    named = (p for p in work.task.attachments if os.path.basename(p) == path)
    real = os.path.realpath(next(named, os.path.join(work.member.folder, path)))
    if not (os.path.isfile(real) and (SHELL in work.member.tools or work.sight.has_file(real))):
        raise UsageError(f"{one_line(path)} is not an attached file")
    return real


def for_report(work: Assignment, answer: str, folder: str) -> tuple[str, list[str]]:
    """Put the answer's attachments in `folder`, and return the outcome and their paths."""
    files = {_file_name(name): source for name, source in work.transcript.own.files.items()}
    max_bytes = work.box.config.max_envelope_bytes // 4
    if len(answer.encode(errors="replace")) > max_bytes:
        files["answer.md"] = {"text": answer}
        answer = f"{answer[: max_bytes // 8]}\n\n… The whole answer is attached."
    paths = []
    for name, source in files.items():
        try:
            if "path" in source:
                os.symlink(permitted(work, source["path"]), f"{folder}/{name}")
            else:
                with open(f"{folder}/{name}", "w", encoding="utf-8", errors="replace") as file:
                    file.write(source.get("text", ""))
            paths.append(f"{folder}/{name}")
        except UsageError:
            answer += f"\n\n({name} was to be attached, but is gone.)"
    return answer, paths


def _file_name(name: str) -> str:
    short = one_line(os.path.basename(name)).encode()[-200:].decode(errors="ignore")
    return short.lstrip(".") or "file"


def _size(source: dict[str, str]) -> int:
    return os.path.getsize(source["path"]) if "path" in source else len(source["text"].encode())
