"""The docs name only what exists."""

import re
from pathlib import Path

import pytest

import rotwatch

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return rotwatch.connect(tmp_path_factory.mktemp("store"))


def test_every_documented_column_exists(db):
    documented = re.findall(
        r"^\| `(\w+)` \| [^|]+ \| ([a-z_, ]+) \|$", (ROOT / "docs/views.md").read_text(), re.MULTILINE
    )
    assert len(documented) >= 18
    for view, columns in documented:
        assert set(columns.split(", ")) <= set(db.table(view).columns), view


def test_every_kind_of_finding_is_documented(db):
    page = (ROOT / "docs/findings.md").read_text()
    kinds = {kind for (kind,) in db.sql("select kind from finding_kinds").fetchall()}
    assert kinds == {file.stem for file in (ROOT / "sql/findings").glob("*.sql")}
    assert [kind for kind in kinds if f"`{kind}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
