"""The docs name only what exists."""

import re
from pathlib import Path

import pytest

import rotwatch

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "recorder/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    """Without its code blocks, where a comment looks like a heading."""
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(target, named_in):
    path, _, anchor = target.partition("#")
    file = named_in.parent / path if path else named_in
    return file.exists() and (not anchor or anchor in anchors(file))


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [target for target in targets if not exists(target, page)] == []


def test_every_page_that_the_source_names_exists():
    named = {
        (target, str(file.relative_to(ROOT)))
        for folder in ("benchmarks", "dashboards", "pipelines", "recorder", "schemas", "sql")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in {".css", ".html", ".js", ".json", ".md", ".py", ".sql", ".toml"}
        # After a slash, it is part of another project's address.
        for target in re.findall(r"(?<![\w/])docs/[\w-]+\.md\b(?:#[\w-]+)?", file.read_text(encoding="utf-8"))
    }
    assert named
    assert sorted((target, file) for target, file in named if not exists(target, ROOT / "README.md")) == []
