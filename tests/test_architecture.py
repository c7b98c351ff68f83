"""The table of folders in docs/architecture.md is the code's, and its imports form no circle."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "pipelines" / "rotwatch"
FOLDERS = {file.parent.name for file in PACKAGE.glob("*/__init__.py")}


def imported_by(file):
    return {
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def folders_imported_by(folder):
    names = {name for file in (PACKAGE / folder).rglob("*.py") for name in imported_by(file)}
    return {name.split(".")[1] for name in names if name.startswith("rotwatch.")} & FOLDERS - {folder}


def test_each_folder_imports_just_what_the_table_says():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").partition("| Inside |")[0]
    rows = re.findall(r"^\| `(\w+)/` \|.*\|(.*)\|$", page, re.MULTILINE)
    documented = {folder: set(re.findall(r"`(\w+)`", imports)) for folder, imports in rows if folder != "cli"}
    assert documented == {folder: folders_imported_by(folder) for folder in FOLDERS - {"cli"}}


def test_no_module_imports_itself_through_others():
    files = {".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file for file in PACKAGE.rglob("*.py")}
    files = {module.removesuffix(".__init__"): file for module, file in files.items()}
    graph = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported_by(file)} & files.keys()
        for module, file in files.items()
    }
    assert set(TopologicalSorter(graph).static_order()) == set(files)
