"""Runs the examples of the manual against an installed build, and follows its links: check.py BUILD [PAGE...]

docs/testing.md says how examples are written. This needs the Python that has Paddle 2.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import outputs
from pages import Block, Fault, Page

ROOT = Path(__file__).resolve().parents[2]
BASH = ["bash", "-euo", "pipefail", "-c"]


def install(build: Path, prefix: Path) -> None:
    """The command, the libraries and the module, where the examples find them as a user's would."""
    shutil.copytree(ROOT / "python/progtool", prefix / "progtool", ignore=shutil.ignore_patterns("native"))
    for component in [], ["--component", "wheel"]:
        subprocess.run(
            ["cmake", "--install", build, "--prefix", prefix, *component], check=True, stdout=subprocess.DEVNULL
        )
    lib = next(prefix.glob("lib*/**/libprogtool.so")).parent
    paths = {
        "PATH": prefix / "bin",
        "PYTHONPATH": prefix,
        "LD_LIBRARY_PATH": lib,
        "PKG_CONFIG_PATH": lib / "pkgconfig",
    }
    for name, path in paths.items():
        os.environ[name] = os.pathsep.join(filter(None, [str(path), os.environ.get(name)]))
    os.environ["PARALLEL_HOME"] = str(prefix)


def make_scratch(folder: Path) -> None:
    """A copy of examples/digits, which also has what the README's commands expect of a checkout."""
    shutil.copytree(ROOT / "examples/digits", folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "build").mkdir()
    (folder / "build/progtool").symlink_to(str(shutil.which("progtool")))


def execute(block: Block, words: list[str], folder: Path, status: int = 0) -> str:
    done = subprocess.run(
        words, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode != status:
        raise Fault(block.line, f"{words[-1].strip()}\nexits with {done.returncode}:\n{done.stdout}")
    return done.stdout


def check_console(block: Block, folder: Path) -> None:
    before, *exchanges = re.split(r"^\$ ", block.text, flags=re.MULTILINE)
    if before or not exchanges:
        raise Fault(block.line, "a console block begins with `$ COMMAND`")
    for exchange in exchanges:
        command, shown = re.split(r"(?<!\\)\n", exchange, maxsplit=1)
        shows_failure = re.search(r"^progtool: ", shown, re.MULTILINE)
        real = execute(block, [*BASH, command], folder, status=1 if shows_failure else 0)
        if not outputs.agrees(shown, real):
            raise Fault(block.line, f"{command}\nis shown to print\n{shown}but prints\n{real}")


def check_excerpt(block: Block) -> None:
    source = block.marks["from"]
    remaining = (line.strip() for line in (ROOT / source).read_text().splitlines())
    for line in map(str.strip, block.text.splitlines()):
        if line not in ("", "...") and line not in remaining:
            raise Fault(block.line, f"{source} lacks this line, or has it earlier: {line}")


def is_run(block: Block) -> bool:
    return block.language in ("sh", "console", "python") and not block.marks


def save_file(block: Block, later: list[Block], folder: Path) -> None:
    name = block.marks["file"]
    if not any(is_run(other) and name in other.text for other in later):
        raise Fault(block.line, f"no later example uses {name}")
    (folder / name).write_text(block.text)


def check_block(block: Block, later: list[Block], folder: Path) -> str:
    """Returns how it was checked."""
    match block.language, list(block.marks):
        case "sh", []:
            execute(block, [*BASH, block.text], folder)
        case "console", []:
            check_console(block, folder)
        case "python", []:
            execute(block, [sys.executable, "-c", block.text], folder)
        case _, ["file"]:
            save_file(block, later, folder)
            return "saved as files"
        case _, ["from"]:
            check_excerpt(block)
            return "found in their sources"
        case _, ["skip"] if block.marks["skip"]:
            return "skipped"
        case _:
            raise Fault(
                block.line, 'this block is not run; make it sh, console or python, or add file=, from= or skip="WHY"'
            )
    return "run"


def check_links(page: Page) -> None:
    for line, link in page.links():
        name, _, anchor = link.partition("#")
        target = page.path.parent / name if name else page.path
        if not target.exists() or (anchor and anchor not in Page(target).anchors()):
            raise Fault(line, f"the link to {link} leads nowhere")


def check_contents(readme: Page) -> None:
    listed = Counter(re.findall(r"^\| \[[^]]*\]\(docs/([^)]*)\)", readme.prose, re.MULTILINE))
    for path in sorted((ROOT / "docs").glob("*.md")):
        if listed[path.name] != 1:
            raise Fault(1, f"the table of pages lists {path.name} {listed[path.name]} times")


def find_paddle3(page: Page) -> None:
    """A page that asks for Paddle 3 gets the environment of CI, unless another is named."""
    if "PADDLE3_PYTHON" not in os.environ and any("$PADDLE3_PYTHON" in block.text for block in page.blocks()):
        words = [*BASH, "source .ci/environments; paddle3_environment"]
        folder = subprocess.run(words, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
        os.environ["PADDLE3_PYTHON"] = f"{folder}/python"


def check_page(page: Page, folder: Path) -> list[str]:
    make_scratch(folder)
    find_paddle3(page)
    blocks = page.blocks()
    checked = [check_block(block, blocks[index + 1 :], folder) for index, block in enumerate(blocks)]
    check_links(page)
    if page.path == ROOT / "README.md":
        check_contents(page)
    return checked


def main(build: str, *names: str) -> int:
    everything = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]
    paths = [Path(name).resolve() for name in names] or everything
    counts: Counter[str] = Counter()
    failures = doctest.testmod(outputs).failed
    with tempfile.TemporaryDirectory() as work:
        install(Path(build), Path(work, "prefix"))
        for index, path in enumerate(paths):
            try:
                counts.update(check_page(Page(path), Path(work, str(index))))
            except Fault as fault:
                print(f"{os.path.relpath(path)}:{fault}\n")
                failures += 1
    summary = ", ".join(f"{count} {how}" for how, count in counts.most_common())
    print(f"{failures} of {len(paths)} pages failed; examples of the rest: {summary}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
