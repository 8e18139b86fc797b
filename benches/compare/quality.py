"""How good an output is: its instructions, after the vendor's own compiler wherever that runs without a GPU."""

from __future__ import annotations

import hashlib
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from compilers import Outputs, Shader, instructions, peer, scratch
from shell import WORK, attempt, each

from tools import Tools

Counts = dict[Shader, int]

# A smaller change than this is neither help nor hurt.
THRESHOLD = 1.03
# Some kernels keep a driver busy for many minutes, whoever optimized them. They are left out.
LIMITED = ["prlimit", "--cpu=4", "--core=0"]
# OpLine, OpFunction, OpFunctionParameter, OpFunctionEnd, OpLabel and OpNoLine do no work.
OP_FUNCTION, IDLE_OPCODES = 54, {8, 54, 55, 56, 248, 317}


@dataclass(frozen=True)
class Change:
    """New counts over old ones, for each shader that has both."""

    ratios: dict[Shader, float]

    @staticmethod
    def between(old: Counts, new: Counts, stage: str | None = None) -> Change:
        return Change(
            {shader: new[shader] / old[shader] for shader in old if shader in new and stage in (None, shader.stage)}
        )

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.ratios.values()) if self.ratios else float("nan")

    @property
    def helped(self) -> list[Shader]:
        return sorted(
            (shader for shader, ratio in self.ratios.items() if ratio < 1 / THRESHOLD), key=self.ratios.__getitem__
        )

    @property
    def hurt(self) -> list[Shader]:
        return sorted(
            (shader for shader, ratio in self.ratios.items() if ratio > THRESHOLD),
            key=self.ratios.__getitem__,
            reverse=True,
        )


def remembered(kind: str, outputs: Outputs, count: Callable[[Path], int]) -> Counts:
    """Counts once for each content. A count of 0 is a failure, and is left out."""
    folder = WORK / "counts" / kind
    folder.mkdir(parents=True, exist_ok=True)
    notes = {shader: folder / hashlib.sha256(output.read_bytes()).hexdigest() for shader, output in outputs.items()}
    missing = {note: outputs[shader] for shader, note in notes.items() if not note.exists()}
    each(lambda note: note.write_text(str(count(missing[note]))), missing)
    return {shader: found for shader, note in notes.items() if (found := int(note.read_text()))}


def spirv(outputs: Outputs) -> Counts:
    """Instructions in function bodies."""

    def count(module: Path) -> int:
        opcodes = [opcode for opcode, _ in instructions(module)]
        return sum(opcode not in IDLE_OPCODES for opcode in opcodes[opcodes.index(OP_FUNCTION) :])

    return {shader: count(output) for shader, output in outputs.items()}


def amd(tools: Tools, outputs: Outputs) -> Counts:
    """Machine instructions from RADV for an RDNA 2 GPU. Culling is off: it repeats a vertex shader's code."""
    driver = {"VK_DRIVER_FILES": str(tools.radv), "RADV_FORCE_FAMILY": "navi21", "RADV_DEBUG": "nocache,nonggc"}

    def count(module: Path) -> int:
        found = re.search(
            r"^Instructions\t(\d+)",
            attempt(*LIMITED, tools.helpers / "driver-statistics", module, env=driver).stdout,
            re.M,
        )
        return int(found[1]) if found else 0

    return remembered("amd", outputs, count)


def dxil(tools: Tools, outputs: Outputs) -> Counts:
    """Instructions in DXC's listing, which are the lines that it indents."""
    listings, _ = peer(tools, "dxc-listing", outputs, "ll")
    return {shader: listing.read_bytes().count(b"\n  ") for shader, listing in listings.items()}


def nvidia(tools: Tools, outputs: Outputs) -> Counts:
    """Machine instructions from ptxas for sm_90, without padding."""

    def count(ptx: Path) -> int:
        cubin = scratch() / "kernel.cubin"
        attempt(*LIMITED, tools.bin / "ptxas", "--gpu-name=sm_90", ptx, "-o", cubin)
        listing = attempt(tools.bin / "nvdisasm", "--print-code", cubin).stdout
        return sum(
            line.lstrip().startswith("/*") and ";" in line and " NOP" not in line for line in listing.splitlines()
        )

    return remembered("nvidia", outputs, count)
