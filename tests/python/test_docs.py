"""Every policy that the manual prints is a whole, valid file, and every link leads somewhere."""

import re
from pathlib import Path

import pytest

from daemon import run
from generate import ROOT

POLICY_BLOCK = re.compile(r"^```toml\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A block that starts with a comment such as `# base.toml` can be included by the blocks after it.
FILE_NAME = re.compile(r"# (\S+\.toml)\n")
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```toml" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_policies_validate(binary: Path, folder: Path, page: Path) -> None:
    blocks = POLICY_BLOCK.findall(page.read_text())
    assert blocks
    for block in blocks:
        named = FILE_NAME.match(block)
        policy = folder / (named[1] if named else "policy.toml")
        policy.parent.mkdir(exist_ok=True)
        policy.write_text(block)
        result = run(binary, "validate", policy)
        assert result.returncode == 0, f"{block}\n{result.stdout}{result.stderr}"


FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?![a-z]+:)([^)\s]+)\)")
LINKING = [
    page for glob in ("*.md", "docs/*.md", "examples/**/README.md", "clients/*/*.md") for page in ROOT.glob(glob)
]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve() -> None:
    broken = []
    for page in LINKING:
        for link in LINK.findall(FENCED.sub("", page.read_text())):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken


def test_the_readme_lists_every_page() -> None:
    readme = (ROOT / "README.md").read_text()
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]
