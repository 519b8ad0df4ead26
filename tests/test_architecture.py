"""The rules of docs/architecture.md that the import contracts cannot see."""

import ast

import tomllib
from support.shop import REPOSITORY

SOURCE = REPOSITORY / "src"


def nodes_under(package):
    for path in sorted((SOURCE / package.replace(".", "/")).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            yield path, node


def test_no_front_end_reaches_the_store_through_a_context():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    contracts = project["tool"]["importlinter"]["contracts"]
    [front_ends] = [c["source_modules"] for c in contracts if c["name"].startswith("Front ends")]

    def uses_of_store(package):
        nodes = nodes_under(package)
        return [f"{p}:{n.lineno}" for p, n in nodes if getattr(n, "attr", None) == "store"]

    assert uses_of_store("postbox.tasks")
    assert [use for package in front_ends for use in uses_of_store(package)] == []
