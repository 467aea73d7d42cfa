"""Every public class of the source says what it is."""

import ast
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src/trimtab"


def test_every_public_class_has_a_docstring():
    classes = [
        (path, node)
        for path in sorted(SOURCE.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    ]
    assert classes
    missing = [
        f"{path.relative_to(SOURCE)}: {node.name}"
        for path, node in classes
        if not ast.get_docstring(node)
    ]
    assert missing == []
