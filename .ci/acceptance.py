"""Runs the judge on what a file lists: acceptance.py SHARED PROGTOOL LIST

Each line of the list is a pattern of suites and any patterns of cases, as the judge takes them. The generated cases are
always there. Trained models and published programs take long to prepare, so they are there only if a line names them.
Every case of a line is a task of its own, which keeps all cores busy to the end, and Paddle is loaded only once.
"""

import contextlib
import importlib
import io
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

SHARED, PROGTOOL, LIST = (Path(word).resolve() for word in sys.argv[1:])
HOME = Path(os.environ["PROGTOOL_JUDGE"])
CASES = HOME / "cases"
LINES = [line.split() for line in LIST.read_text().splitlines() if line.strip() and not line.startswith("#")]
PATTERNS = [pattern for line in LINES for pattern in line[1:]]


def python(environment: str, *words: object) -> None:
    subprocess.run([HOME / environment / "bin/python", *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def is_named(case: str) -> bool:
    return any(fnmatch(case, pattern) for pattern in PATTERNS)


def make_trained_models() -> None:
    if missing := {
        Path(case).name for case in PATTERNS if case.startswith("pretrained/") and not any(CASES.glob(case))
    }:
        python("paddle2", "-m", "pip", "install", "-q", "-r", SHARED / "pretrained/requirements.txt")
        python("paddle2", SHARED / "pretrained/make.py", CASES, *missing)


def make_published_programs() -> None:
    faults = [path for path in SHARED.glob("faults/*/case.json") if is_named(f"faults/{path.parent.name}")]
    for_faults = {json.loads(path.read_text()).get("wild") for path in faults}

    def is_wanted(name: str) -> bool:
        return name in for_faults or any(is_named(f"{group}/{name}") for group in ("wild", "bare", "bare_pir"))

    heading, *rows = (SHARED / "wild/MANIFEST.tsv").read_text().splitlines(keepends=True)
    if wanted := [row for row in rows if is_wanted(row.split("\t")[0])]:
        (HOME / "wild.tsv").write_text("".join([heading, *wanted]))
        python("paddle2", SHARED / "judge/wild_cases.py", HOME / "wild.tsv", SHARED / "wild", CASES)


def make_cases() -> None:
    CASES.mkdir(exist_ok=True)
    (CASES / "faults").unlink(missing_ok=True)
    (CASES / "faults").symlink_to(SHARED / "faults")
    with ThreadPoolExecutor() as pool:
        newer = pool.submit(python, "paddle3", SHARED / "zoo/make.py", CASES)
        python("paddle2", SHARED / "zoo/make.py", CASES)
        make_trained_models()
        make_published_programs()
        newer.result()


def judge(task: tuple[str, str]) -> list[str]:
    """A line for each suite that the case belongs to."""
    sys.argv = ["accept.py", str(PROGTOOL), str(CASES), *task]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        importlib.import_module("accept").main()
    return output.getvalue().splitlines()[:-1]


def main() -> int:
    make_cases()
    sys.path.insert(0, str(SHARED / "judge"))
    importlib.import_module("accept")
    cases = sorted(f"{path.parent.name}/{path.name}" for path in CASES.glob("*/[!.]*/"))
    wanted = [(suites, pattern) for suites, *patterns in LINES for pattern in patterns or ["*"]]
    tasks = sorted({(suites, case) for suites, pattern in wanted for case in cases if fnmatch(case, pattern)})
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = dict(zip(tasks, pool.map(judge, tasks), strict=True))

    lines = [line for lines in verdicts.values() for line in lines]
    for suites, pattern in wanted:
        if not any(verdicts.get((suites, case)) for case in cases if fnmatch(case, pattern)):
            lines.append(f"FAIL {suites} {pattern} names no check")
    counts = Counter(line.split()[0] for line in lines)
    print(
        *(line for line in lines if not line.startswith("ok")),
        f"{counts['ok']} passed, {counts['FAIL']} failed",
        sep="\n",
    )
    return 0 if counts["ok"] == len(lines) else 1


if __name__ == "__main__":
    sys.exit(main())
