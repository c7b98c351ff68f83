"""The table of folders in docs/architecture.md is the code's."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "pipelines" / "rotwatch"
FOLDERS = {file.parent.name for file in PACKAGE.glob("*/__init__.py")}


def imported_by(folder):
    nodes = [node for file in (PACKAGE / folder).rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    names = [
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    return {name.split(".")[1] for name in names if name.startswith("rotwatch.")} & FOLDERS - {folder}


def test_each_folder_imports_just_what_the_table_says():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").partition("| Inside |")[0]
    rows = re.findall(r"^\| `(\w+)/` \|.*\|(.*)\|$", page, re.MULTILINE)
    documented = {folder: set(re.findall(r"`(\w+)`", imports)) for folder, imports in rows if folder != "cli"}
    assert documented == {folder: imported_by(folder) for folder in FOLDERS - {"cli"}}
