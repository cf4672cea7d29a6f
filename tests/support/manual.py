"""The README and the manual, parsed as Markdown."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Example:
    """A shell command. A comment on the next line gives its first line of output."""

    command: str
    first_output_line: str | None


@dataclass(frozen=True)
class ManualPage:
    path: Path

    def __str__(self):
        return self.path.name

    @cached_property
    def text(self):
        return self.path.read_text()

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.text)

    def _find_blocks(self, language):
        fences = (token for token in self._tokens if token.type == "fence")
        return [fence for fence in fences if fence.info.split()[:1] == [language]]

    @property
    def scripts(self):
        return [block.content for block in self._find_blocks("sh")]

    @property
    def examples(self):
        lines = "".join(self.scripts).replace("\\\n", "")
        matches = re.findall(r"(?m)^([^#\n].*)(?:\n# (.*))?", lines)
        return [
            Example(command, first_output_line or None)
            for command, first_output_line in matches
        ]

    @property
    def files(self):
        """Content by file name, from code blocks with an info string like `csv
        plans.csv`.
        """
        return {
            block.info.split()[1]: block.content for block in self._find_blocks("csv")
        }

    def get_block(self, language):
        [block] = self._find_blocks(language)
        return block.content

    @property
    def _inline_tokens(self):
        return [child for token in self._tokens for child in token.children or []]

    @property
    def links(self):
        targets = (
            token.attrGet("href") or token.attrGet("src")
            for token in self._inline_tokens
        )
        return list(filter(None, targets))

    @property
    def code(self):
        return [
            token.content
            for token in self._inline_tokens
            if token.type == "code_inline"
        ]

    @property
    def anchors(self):
        """The heading anchors, as GitHub generates them."""
        headings = (
            self._tokens[index + 1].content.lower()
            for index, token in enumerate(self._tokens)
            if token.type == "heading_open"
        )
        return {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}


def get_manual_page(name):
    return ManualPage(ROOT / "docs" / f"{name}.md")


PAGES = [
    ManualPage(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
]
