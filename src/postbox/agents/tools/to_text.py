"""A program that prints a part of a file's text: to_text.py PATH START LENGTH"""

from __future__ import annotations

import resource
import sys
from collections.abc import Iterator

_MAX_MEMORY = 2 << 30


def pieces(path: str) -> Iterator[str]:
    kind = path.rpartition(".")[2].lower()
    if kind == "pdf":
        from pypdf import PdfReader

        yield from (page.extract_text() for page in PdfReader(path).pages)
    elif kind == "docx":
        from docx import Document
        from docx.table import Table

        for part in Document(path).iter_inner_content():
            if isinstance(part, Table):
                yield from ("\t".join(cell.text for cell in row.cells) for row in part.rows)
            else:
                yield part.text
    elif kind in ("xlsx", "xlsm"):
        from openpyxl import load_workbook

        for sheet in load_workbook(path, read_only=True, data_only=True):
            yield f"# {sheet.title}"
            for row in sheet.values:
                yield "\t".join("" if value is None else str(value) for value in row)
    else:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read()
        if "\0" in text:
            sys.exit("it is not UTF-8 text, PDF, docx or xlsx")
        if kind in ("html", "htm"):
            from inscriptis import get_text

            text = get_text(text)
        yield text


def main(path: str, start: int, length: int) -> None:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    read, size, end = [], 0, start + length
    for piece in pieces(path):
        read.append(piece)
        if (size := size + len(piece) + 1) > end + 1:
            break
    text = "\n".join(read)
    more = f"\n… It goes on at start={end}." if len(text) > end else ""
    sys.stdout.buffer.write((text[start:end].strip() + more).encode(errors="replace"))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
