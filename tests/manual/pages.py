"""Takes the code blocks and the links out of a page of Markdown."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

_FENCED = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_OTHER_CODE = re.compile(r"(?<=\n\n)(    |\t)(?! *([-*]|\d+\.) )|^[ >]*(```|~~~)", re.MULTILINE)


class Fault(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"{line}: {message}")


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    marks: dict[str, str]  # the KEY=VALUE words after the language, which a rendered page does not show
    text: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text()
        self.prose = _FENCED.sub(lambda block: "-" + "\n" * block[0].count("\n"), self.text)

    def blocks(self) -> list[Block]:
        if other := _OTHER_CODE.search(self.prose):
            raise Fault(_line_of(other), "this code is not in a closed ``` block, so it would not be run")
        return [_block(found) for found in _FENCED.finditer(self.text)]

    def links(self) -> list[tuple[int, str]]:
        """Those to other files of the project, and to its own headings."""
        return [(_line_of(link), link[1]) for link in re.finditer(r"\]\((?!https?:)([^)\s]+)\)", self.prose)]

    def anchors(self) -> set[str]:
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _line_of(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1


def _block(found: re.Match[str]) -> Block:
    indent, heading, text = found.groups()
    language, *marks = shlex.split(heading) or [""]
    text = re.sub(f"^{indent}", "", text, flags=re.MULTILINE)
    return Block(_line_of(found), language, dict(mark.partition("=")[::2] for mark in marks), text)
