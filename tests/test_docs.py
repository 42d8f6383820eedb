"""The manual leads nowhere that does not exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each link within the repository."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in target:
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_resolves():
    broken = [
        f"{page.name}: {file} {anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_and_the_index_list_every_page():
    for listing in (README, ROOT / "docs/index.md"):
        others = {page.resolve() for page in PAGES if page not in (README, listing)}
        assert others - {file for file, _ in links(listing)} == set()


def test_every_source_file_that_is_named_exists():
    named = r"`((?:bench|bot|core|deploy|jobs|scripts|tests)/[\w/.-]*)`"
    paths = {path for page in PAGES for path in re.findall(named, prose(page))}
    missing = {path for path in paths if not (ROOT / path).exists()}
    assert missing == {"core/store/migrations/vN.py"}


async def test_the_tool_that_contributing_shows_works(world):
    [code] = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "CONTRIBUTING.md").read_text())
    exec(code, module := {"__name__": __name__})
    module["install"](world.rt)
    assert (await world.call("count_words", text="one two")).content == "2 words"
