"""Compares shirr with spirv-opt, DXC and NVRTC on real shaders. Installs and builds all that it needs."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import compilers
import corpus
import quality
import report
import ways
from compilers import Outputs, Shader
from quality import Change, Counts
from report import Quality, Race
from shell import ROOT, WORK

from tools import Tools

# For each target, how to count the instructions of its outputs.
COUNTERS: dict[str, Callable[[Tools, Outputs], Counts]] = {
    "spirv": quality.amd,
    "dxil": quality.dxil,
    "ptx": quality.nvidia,
}
SEARCHES = ["--skip=explore", "-O", "-O3"]
PAGE = ROOT / "docs" / "performance.md"


def say(step: str) -> None:
    print(f"compare: {step}", file=sys.stderr)


def race_spirv(tools: Tools, shirr: Path, batch: Sequence[Shader]) -> tuple[Race, list[Quality]]:
    peer = "spirv-opt -O"
    inputs = {shader: shader.module for shader in compilers.shirr(shirr, batch, "spirv")}
    theirs, usage = compilers.peer(tools, "spirv-opt", inputs, "spv")
    race = Race("SPIR-V", peer, len(theirs), compilers.shirr_usage(shirr, list(theirs), "spirv"), usage)
    old = quality.amd(tools, theirs)
    new = {flag: quality.amd(tools, compilers.shirr(shirr, batch, "spirv", flag)) for flag in SEARCHES}
    rows = [
        Quality(f"AMD {stage}", peer, flag, Change.between(old, new[flag], stage))
        for stage in compilers.STAGES.values()
        for flag in SEARCHES
    ]
    small = quality.spirv(compilers.shirr(shirr, batch, "spirv", "-Os"))
    return race, [*rows, Quality("SPIR-V at -Os", peer, "-Os", Change.between(quality.spirv(theirs), small))]


def race_from_hlsl(tools: Tools, shirr: Path, batch: Sequence[Shader], target: str) -> tuple[Race, list[Quality]]:
    library, peer, counted = {"dxil": ("dxc", "DXC -O3", "DXIL"), "ptx": ("nvrtc", "Slang + NVRTC", "NVIDIA")}[target]
    ours = compilers.shirr(shirr, batch, target)
    theirs, usage = compilers.peer(
        tools, library, compilers.as_hlsl(tools, list(ours), for_slang=target == "ptx"), target
    )
    race = Race(target.upper(), peer, len(theirs), compilers.shirr_usage(shirr, list(theirs), target), usage)
    old, new = COUNTERS[target](tools, theirs), COUNTERS[target](tools, {shader: ours[shader] for shader in theirs})
    return race, [Quality(counted, peer, "-O", Change.between(old, new))]


def against(tools: Tools, shirr: Path, earlier: Path, batch: Sequence[Shader]) -> None:
    """Prints the shaders that a change has helped, hurt and lost."""
    for target, counter in COUNTERS.items():
        old, new = (counter(tools, compilers.shirr(binary, batch, target)) for binary in (earlier, shirr))
        change = Change.between(old, new)
        before, after = (
            compilers.shirr_usage(binary, list(change.ratios), target).seconds for binary in (earlier, shirr)
        )
        print(f"{target}: {change.mean:.4f} of the instructions in {after / before:.2f} of the time")
        for verdict, shaders in [
            ("helped", change.helped),
            ("hurt", change.hurt),
            ("lost", [it for it in old if it not in new]),
        ]:
            print(f"  {len(shaders)} {verdict}")
            for shader in shaders[:10]:
                print(f"    {shader.name:48}{old[shader]:7} -> {new.get(shader, 'none')}")


def publish(section: str, batch: Sequence[Shader], tables: str, writes_docs: bool) -> None:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    text = f"Measured on {os.cpu_count()} cores of an {processor}, with {len(batch)} shaders.\n\n{tables}"
    print(text)
    if writes_docs:
        report.replace_section(PAGE, section, text)


def peers(tools: Tools, shirr: Path, batch: Sequence[Shader], writes_docs: bool) -> None:
    say("SPIR-V")
    results = [race_spirv(tools, shirr, batch)]
    for target, stages in [("dxil", compilers.STAGES.values()), ("ptx", ["compute"])]:
        say(target.upper())
        if fitting := [shader for shader in batch if shader.stage in stages]:
            results.append(race_from_hlsl(tools, shirr, fitting, target))
    races, qualities = [race for race, _ in results], [row for _, rows in results for row in rows if row.change.ratios]

    publish("results", batch, f"{report.race_table(races)}\n{report.quality_table(qualities)}", writes_docs)
    if writes_docs:
        defaults = [row for row in qualities if row.flags in ("-O", "-Os")]
        report.replace_section(ROOT / "README.md", "results", report.headline(races, defaults, len(batch)))
        (ROOT / "docs" / "comparison.svg").write_text(report.chart(races, defaults))


def ways_in(tools: Tools, shirr: Path, batch: Sequence[Shader], writes_docs: bool) -> None:
    say("every way in")
    publish("ways", batch, ways.measure(tools, shirr, batch), writes_docs)


PARTS = {"peers": peers, "ways": ways_in}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 benches/compare", description=__doc__)
    parser.add_argument("--shirr", type=Path, help="the program to measure (default: a release build of this checkout)")
    parser.add_argument(
        "--against", type=Path, metavar="SHIRR", help="compare with this earlier build, and not with the peers"
    )
    parser.add_argument(
        "--only", metavar="TEXT", help="only shaders with this in their name; the docs are left as they are"
    )
    parser.add_argument("--part", choices=PARTS, help="only the comparison with the peers, or only shirr's own ways in")
    arguments = parser.parse_args()

    shutil.rmtree(WORK / "scratch", ignore_errors=True)
    say("installing the peers and building")
    tools = Tools.install()
    shirr = arguments.shirr.resolve() if arguments.shirr else tools.build_release("shirr")
    say("building the corpus")
    batch = [shader for shader in compilers.shaders(corpus.build(tools)) if (arguments.only or "") in shader.name]
    if not batch:
        raise SystemExit(f"no shader has `{arguments.only}` in its name")
    if arguments.against:
        return against(tools, shirr, arguments.against.resolve(), batch)
    for part in [arguments.part] if arguments.part else PARTS:
        PARTS[part](tools, shirr, batch, not arguments.only)


if __name__ == "__main__":
    main()
