"""Checks that links lead somewhere.

links.py FOLDER checks every link of the Markdown pages under FOLDER, and rustdoc's links to such pages.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FENCED_CODE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def prose(page: Path) -> str:
    return FENCED_CODE.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    """The names that GitHub gives to the headings of a page."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def links(page: Path) -> list[str]:
    if page.suffix == ".html":
        return re.findall(r'href="([^"#]*\.md(?:#[^"]*)?)"', page.read_text())
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def faults(page: Path) -> Iterator[str]:
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if "://" in link:
            continue
        if not target.exists():
            yield f"{link} does not exist"
        elif anchor and anchor not in anchors(target):
            yield f"{link} has no such heading"
    if page.suffix == ".html":
        unlinked = re.sub(r"<a .*?</a>|<head>.*?</head>", "", page.read_text())
        for name in re.findall(r"[\w/]+\.md\b", unlinked):
            yield f"{name} is named, but is not a link"


def main(folder: Path) -> int:
    pages = [*folder.rglob("*.md"), *folder.rglob("*.html")]
    found = [f"{page}: {fault}" for page in pages for fault in faults(page)]
    print(*found, f"links: {len(found)} faults in {len(pages)} pages", sep="\n")
    return 1 if found or not pages else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
