"""The `console` and `python` blocks of each page run in order in an empty folder, and print what the page shows.

A line `...` stands for any number of lines. After `<!-- needs: MARKER -->`, a page's blocks run only in a further
test, which carries that marker. `make demo` is checked as `whyrank demo`, and other `make` lines are left out.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from whyrank.cli.main import cli

ROOT = Path(__file__).parents[1]
NEEDS = re.compile(r"<!--\s*needs:\s*(\w+)\s*-->")
QUOTED = re.compile(r"""'[^']*'|"[^"$`]*\"""")
SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~#]")


@dataclass(frozen=True)
class Block:
    language: str
    source: str
    line: int
    needs: tuple[str, ...]


def blocks_of(markdown):
    blocks, needs = [], ()
    for token in MarkdownIt().parse(markdown):
        if token.type == "html_block":
            needs = tuple(dict.fromkeys([*needs, *NEEDS.findall(token.content)]))
        elif token.type == "fence" and token.info.strip() in ("console", "python"):
            blocks.append(Block(token.info.strip(), token.content, token.map[0] + 1, needs))
    return blocks


def commands_of(source):
    """Each command, with its continuation lines, and the output shown under it."""
    before, *pieces = re.split(r"^\$ ((?:.*\\\n)*.*)\n", source, flags=re.MULTILINE)
    assert not before.strip(), "a console block starts with a `$ ` line"
    return [(line.replace("\\\n", ""), shown) for line, shown in zip(pieces[::2], pieces[1::2], strict=True)]


def lines_of(text):
    return "".join(line.rstrip() + "\n" for line in text.strip("\n").splitlines())


def agrees(shown, printed):
    lines = lines_of(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) for line in lines)
    return re.fullmatch(pattern, lines_of(printed)) is not None


def output_of(command):
    words = [] if SHELL_SYNTAX.search(QUOTED.sub("", command)) else shlex.split(command)
    if words[:1] == ["whyrank"]:
        return CliRunner().invoke(cli, words[1:], prog_name="whyrank", catch_exceptions=False).output
    if words[:1] == ["cd"]:
        os.chdir(words[1])
        return ""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = subprocess.run(
        ["bash", "-c", command],
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=300,
    )
    return shell.stdout


def run_blocks(name, blocks):
    namespace = {"__name__": "__main__"}
    for block in blocks:
        if block.language == "python":
            exec(compile("\n" * block.line + block.source, name, "exec"), namespace)  # noqa: S102 (our own pages)
            continue
        for command, shown in commands_of(block.source):
            words = command.partition("#")[0].split()
            if words[:1] == ["make"] and words != ["make", "demo"]:
                continue
            printed = output_of("whyrank demo" if words[:1] == ["make"] else command)
            if not agrees(shown, printed):
                problem = f"{name}, line {block.line}: $ {command}\n--- shown\n{shown}--- printed\n{printed}"
                pytest.fail(problem, pytrace=False)


def pages():
    for path in [*ROOT.glob("README.md"), *sorted((ROOT / "docs").rglob("*.md"))]:
        name, blocks = path.relative_to(ROOT).as_posix(), blocks_of(path.read_text(encoding="utf-8"))
        for needs in dict.fromkeys(block.needs for block in blocks):
            chosen = [block for block in blocks if len(block.needs) <= len(needs)]
            marks = [getattr(pytest.mark, need) for need in needs]
            yield pytest.param(name, chosen, id="+".join([name, *needs]), marks=marks)


@pytest.mark.parametrize(("name", "blocks"), list(pages()))
def test_a_page_shows_what_its_commands_print(name, blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_blocks(name, blocks)


@pytest.mark.parametrize("shown", ["b\n", "a\n", "a\n...\nc\n", ""])
def test_a_page_that_shows_other_output_fails(shown):
    with pytest.raises(pytest.fail.Exception, match="printed"):
        run_blocks("page", blocks_of(f"```console\n$ echo a; echo b >&2\n{shown}```"))


def test_a_marker_holds_from_its_block_on():
    block = "```python\npass\n```\n"
    found = blocks_of(f"{block}<!-- needs: model -->\n{block}{block}")
    assert [block.needs for block in found] == [(), ("model",), ("model",)]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
