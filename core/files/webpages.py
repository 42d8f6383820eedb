"""Converting HTML to Markdown. It is slow to import, so only the parser's process imports it."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urldefrag, urljoin

import trafilatura

from core.text import one_line

MAX_OTHER_LINKS = 60


def markdown(page: str, base: str) -> str:
    """Extract a page's main text. Given its address as `base`, add its title and full links."""
    tree = trafilatura.load_html(
        page if "<html" in page.lower() else f"<html><body>{page}</body></html>"
    )
    if tree is None:
        return ""
    title = one_line(tree.findtext("head/title") or "", 200) if base else ""
    links = _absolute_links(tree, base) if base else {}
    text = trafilatura.extract(
        tree, output_format="markdown", include_links=True, favor_recall=True
    )
    # Escaping an underscore in an address would make it another address.
    text = re.sub(
        r"https?://\S+",
        lambda url: re.sub(r"\\([_*~])", r"\1", url[0]),
        text or trafilatura.html2txt(page),
    )
    if text and title and not text.startswith("# "):
        text = f"# {title}\n\n{text}"
    # The extractor drops lists of links, which on a front page are all there is.
    shown = set(re.findall(r"\]\(<?(https?://[^\s>#]+)[^\s)]*\)", text))
    others = [f"- [{label}]({url})" for url, label in links.items() if url not in shown]
    if len(others) > MAX_OTHER_LINKS:
        others[MAX_OTHER_LINKS:] = [f"({len(others) - MAX_OTHER_LINKS} more are left out)"]
    return "\n".join([text, "", "Other links:", *others]) if others else text


def _absolute_links(tree: Any, base: str) -> dict[str, str]:
    """Make the tree's links absolute, and return those outside its menus, with their labels."""
    here = urldefrag(base).url
    with suppress(ValueError):  # A link that is no address stays as it is.
        base = urljoin(base, tree.xpath("string(//base/@href)").strip())
    links: dict[str, str] = {}
    for link in tree.xpath("//a[@href]"):
        with suppress(ValueError):
            link.set("href", urljoin(base, link.get("href").strip()).replace(" ", "%20"))
            url, label = urldefrag(link.get("href")).url, one_line(link.text_content())
            in_menu = link.xpath("ancestor::nav | ancestor::footer")
            if label and url != here and url.startswith(("http://", "https://")) and not in_menu:
                links.setdefault(url, label)
    return links
