"""Reads the README and the pages under docs/."""

import re
import shlex

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def page(name):
    return ROOT / f"docs/{name}.md"


def blocks(text, language):
    return [body for named, body in FENCE.findall(text) if named == language]


def sections(path):
    """The text under each heading, with its subsections, by the anchor that GitHub gives it. "" is the whole page."""
    text = path.read_text()
    masked = FENCE.sub(lambda fence: " " * len(fence[0]), text)
    found = {"": text}
    for heading in re.finditer(r"^(#+) (.*)", masked, re.MULTILINE):
        after = re.compile(rf"^#{{1,{len(heading[1])}}} ", re.MULTILINE).search(masked, heading.end())
        anchor = re.sub(r"[^\w -]", "", heading[2].lower()).replace(" ", "-")
        found.setdefault(anchor, text[heading.start() : after.start() if after else None])
    return found


def links(path, text):
    """The file and the anchor of each link within the project, for `text` of the page at `path`."""
    targets = [target.partition("#") for target in re.findall(r"\]\(([^)]*)\)", FENCE.sub("", text))]
    return [(path.parent / file if file else path, anchor) for file, _, anchor in targets if "://" not in file]


def linked_sections(path, text):
    """The path and the text of each section that `text` links to. Links to whole pages do not count."""
    return [(target, sections(target)[anchor]) for target, anchor in links(path, text) if anchor]


def row_of(path, name):
    """The row of a page's table of contents that starts with a link called `name`."""
    row = re.search(rf"^\| \[`{re.escape(name)}`\].*", path.read_text(), re.MULTILINE)
    assert row, f"{path.name} does not list {name}"
    return row[0]


def first_column(text, heading):
    """The names in backticks down the first column of the tables whose first heading starts with `heading`."""
    tables = re.findall(rf"^\| {heading}.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    return {name for rows in tables for row in rows.splitlines() for name in re.findall("`(.*?)`", row.split("|")[1])}


def command_lines(text):
    """The words of each use of `dechirp` or `dechirpd` in the shell examples."""
    prompted = [re.findall(r"^\$ (.*)", body, re.MULTILINE) for body in blocks(text, "console")]
    script = "\n".join([*blocks(text, "sh"), *map("\n".join, prompted)]).replace("\\\n", "")
    found = re.findall(r"(?:^|[|&(] ?)(?:sudo )?(dechirpd? (?:'[^']*'|[^|&)>#\n])*)", script, re.MULTILINE)
    return [shlex.split(line) for line in found]
