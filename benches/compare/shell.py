"""Running other programs, and the folders that the comparison works in."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
WORK = Path(os.environ.get("SHIRR_COMPARE", ROOT / "target" / "compare"))

T = TypeVar("T")
U = TypeVar("U")


def attempt(
    *command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a program that may fail."""
    return subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True, errors="replace"
    )


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Run a program that must succeed, and return what it prints."""
    done = attempt(*command, cwd=cwd, env=env)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))[:300]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def each(work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Map over all cores. Never for work that is timed."""
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(work, items))


def once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """A folder that `fill` has run on to its end, in this run or an earlier one."""
    stamp = folder / ".complete"
    if not stamp.exists():
        run("rm", "-rf", folder)
        folder.mkdir(parents=True)
        fill(folder)
        stamp.touch()
    return folder
