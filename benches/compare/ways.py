"""shirr alone: what each way in costs, and how that grows with the size of a shader."""

from __future__ import annotations

import shutil
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import compilers
from compilers import Shader, Usage
from report import table
from shell import run

from tools import Tools

TARGETS = {"spirv": "SPIR-V", "dxil": "DXIL", "ptx": "PTX"}
LEVELS = ["-O0", "-O", "-Os", "-O3"]
# The smaller size of each generated shape. The larger one is ten times that.
SHAPE_SIZE = 1_800


def measure(tools: Tools, shirr: Path, batch: Sequence[Shader]) -> str:
    """The tables, as Markdown."""
    return "\n".join([
        "### Targets and levels\n", levels(tools, shirr, batch),
        "### Library and program\n", languages(tools, shirr, batch), processes(shirr, batch),
        "### Huge shaders\n", growth(tools, shirr),
    ])  # fmt: skip


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.0f} ms"


def count_instructions(modules: Sequence[Path]) -> int:
    return sum(1 for module in modules for _ in compilers.instructions(module))


def levels(tools: Tools, shirr: Path, batch: Sequence[Shader]) -> str:
    rows = []
    for target, name in TARGETS.items():
        # Only what every level accepts, so that the columns can be compared.
        accepted = [compilers.shirr(shirr, batch, target, level) for level in LEVELS]
        modules = [shader.module for shader in batch if all(shader in outputs for outputs in accepted)]
        if modules:
            times = [milliseconds(compilers.usage(shirr, modules, "-t", target, level).seconds) for level in LEVELS]
            instructions = count_instructions(modules)
            allocations = int(run(tools.helpers / "allocations", target, *modules))
            rows.append([name, len(modules), f"{instructions:,}", *times, f"{allocations / instructions:.1f}"])
    heading = ["Target", "Shaders", "Instructions", *(f"`{level}`" for level in LEVELS), "Allocations per instruction"]
    return table(heading, rows)


def languages(tools: Tools, shirr: Path, batch: Sequence[Shader]) -> str:
    modules = [shader.module for shader in batch]
    sources = {module: source for module in modules if (source := wgsl_of(module)).exists()}
    inputs = {"SPIR-V": modules, "WGSL": list(sources.values()), "naga's SPIR-V of that WGSL": list(sources)}
    library, rows = tools.build_release("library-times"), []
    for name, files in inputs.items():
        if files:
            times = [compilers.usage(shirr, files).seconds, *map(float, run(library, *files).split())]
            rows.append([name, len(files), *map(milliseconds, times)])
    return table(["Input", "Shaders", "Program", "Library", "Library, already read"], rows)


def wgsl_of(module: Path) -> Path:
    """Where the corpus keeps a module's source, if that is WGSL."""
    return module.with_name(module.stem.partition("-")[2] + ".wgsl")


def processes(shirr: Path, batch: Sequence[Shader]) -> str:
    """What a new process costs, and what a second thread gains."""
    modules, scratch = [shader.module for shader in batch], compilers.scratch()
    (scratch / "empty.rs").write_text("fn main() {}")
    run("rustc", "-O", scratch / "empty.rs", "-o", scratch / "empty")
    empty, copy = (Path(shutil.copy(program, compilers.scratch())) for program in (scratch / "empty", shirr))

    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        tiny = ["-O", min(modules, key=lambda module: module.stat().st_size), "-o", Path(folder, "out")]
        runs = {
            "The smallest shader, in a new process": [copy, *tiny],
            "The same with a long option": [copy, *tiny, "--target-env=vulkan1.3"],
            "The same with no long option, from the build folder": [shirr, *tiny],
        }
        starts = [[compilers.cpu_seconds(*command) for command in [[empty], *runs.values()]] for _ in range(500)]
        idle, *ours = map(statistics.median, zip(*starts))

        def wall_seconds(threads: int) -> float:
            start = time.perf_counter()
            compilers.cpu_seconds(shirr, f"-qj{threads}", "--out-dir", tempfile.mkdtemp(dir=folder), *modules)
            return time.perf_counter() - start

        one, two = map(min, zip(*((wall_seconds(1), wall_seconds(2)) for _ in range(7))))
    rows = [
        [name, f"{seconds * 1e3:.2f} ms", f"{seconds / idle:.2f}x an empty Rust program"]
        for name, seconds in zip(runs, ours)
    ]
    rows.append(["The corpus on two threads, by the clock", milliseconds(two), f"{one / two:.2f}x as fast as on one"])
    return table(["Run", "Time", "Against"], rows)


def shapes(tools: Tools, shirr: Path, size: int) -> list[Path]:
    """Each generated shader, as WGSL or else as unoptimized SPIR-V."""
    converters = {".ir": [shirr, "-O0"], ".comp": [tools.bin / "glslang", "-gVS", "--target-env", "vulkan1.2"]}
    sources = list(map(Path, run(tools.helpers / "write-shapes", str(size), compilers.scratch()).splitlines()))
    for source in sources:
        run(*converters.get(source.suffix, converters[".ir"]), source, "-o", source.with_suffix(".spv"))
    return [source if source.suffix == ".wgsl" else source.with_suffix(".spv") for source in sources]


def growth(tools: Tools, shirr: Path) -> str:
    def cost(module: Path, target: str, runs: int) -> Usage:
        return compilers.usage(shirr, [module], "-t", target, "--library", runs=runs)

    rows = []
    for small, large in zip(shapes(tools, shirr, SHAPE_SIZE), shapes(tools, shirr, 10 * SHAPE_SIZE)):
        costs = [(cost(small, target, runs=3), cost(large, target, runs=2)) for target in TARGETS]
        times = [f"{milliseconds(after.seconds)}, {after.seconds / before.seconds:.0f}x" for before, after in costs]
        instructions, peak = count_instructions([large.with_suffix(".spv")]), max(after.mib for _, after in costs)
        rows.append([large.stem.replace("_", " "), f"{instructions:,}", *times, f"{peak:.0f} MiB"])
    return table(["Shape", "Instructions", *TARGETS.values(), "Most memory"], rows)
