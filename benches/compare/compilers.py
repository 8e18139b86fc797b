"""Running shirr and its peers on the corpus, with their CPU time and peak memory."""

from __future__ import annotations

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shell import WORK, attempt, each

from tools import Tools

STAGES = {0: "vertex", 4: "fragment", 5: "compute"}
OP_ENTRY_POINT = 15


@dataclass(frozen=True)
class Shader:
    module: Path
    stage: str

    @property
    def name(self) -> str:
        return self.module.stem


Outputs = dict[Shader, Path]


@dataclass(frozen=True)
class Usage:
    seconds: float
    mib: float


def instructions(module: Path) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The opcode and operands of each instruction of a SPIR-V file."""
    data = module.read_bytes()
    words, position = struct.unpack(f"<{len(data) // 4}I", data), 5
    while position < len(words):
        count, opcode = divmod(words[position], 1 << 16)
        yield opcode, words[position + 1 : position + count]
        position += count


def shaders(modules: Sequence[Path]) -> list[Shader]:
    """The modules that have one entry point, of a stage that every peer knows."""
    models = (
        (module, [operands[0] for opcode, operands in instructions(module) if opcode == OP_ENTRY_POINT])
        for module in modules
    )
    return [Shader(module, STAGES[found[0]]) for module, found in models if len(found) == 1 and found[0] in STAGES]


def scratch() -> Path:
    """A new folder that lasts until the next run."""
    (WORK / "scratch").mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(dir=WORK / "scratch"))


def shirr(binary: Path, batch: Sequence[Shader], target: str, *flags: str) -> Outputs:
    """The outputs of the shaders that shirr does not refuse."""
    folder = scratch()
    attempt(binary, "-t", target, "--out-dir", folder, *flags, *(shader.module for shader in batch))
    outputs = {output.stem: output for output in folder.iterdir()}
    return {shader: outputs[shader.name] for shader in batch if shader.name in outputs}


def cpu_seconds(*command: str | Path) -> float:
    """The user and system time of a program that must succeed."""
    child = os.posix_spawnp(command[0], command, os.environ)
    _, status, used = os.wait4(child, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return used.ru_utime + used.ru_stime


def usage(binary: Path, inputs: Sequence[Path], *flags: str, runs: int = 3) -> Usage:
    """Of one shirr process on one thread, with its start-up, its checks of the input and its files: the best run."""
    peak = scratch() / "peak"

    def once() -> float:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            command = [binary, "-qj1", *flags, "--out-dir", folder, *inputs]
            return cpu_seconds("/usr/bin/time", "--format=%M", f"--output={peak}", *command)

    return Usage(min(once() for _ in range(runs)), int(peak.read_text()) / 1024)


def shirr_usage(binary: Path, batch: Sequence[Shader], target: str) -> Usage:
    return usage(binary, [shader.module for shader in batch], "-t", target)


def peer(tools: Tools, name: str, inputs: Outputs, suffix: str) -> tuple[Outputs, Usage]:
    """A peer's outputs, and its usage for those. After a crash, a new process goes on with the next shader."""
    folder, pending, outputs, seconds, mib = scratch(), list(inputs), {}, 0.0, 0.0
    while pending:
        paths = [folder / f"{shader.name}.{suffix}" for shader in pending]
        jobs = [
            json.dumps({"input": str(inputs[shader]), "output": str(path), "stage": shader.stage})
            for shader, path in zip(pending, paths)
        ]
        command = [
            sys.executable,
            Path(__file__).with_name("peers.py"),
            name,
            *tools.libraries(name.removesuffix("-listing")),
        ]
        done = subprocess.run(command, input="\n".join(jobs), capture_output=True, text=True, errors="replace")
        if done.returncode > 0:
            raise SystemExit(done.stderr)
        results = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"seconds"')]
        for shader, path, result in zip(pending, paths, results):
            if result["seconds"] is not None:
                outputs[shader], seconds, mib = path, seconds + result["seconds"], max(mib, result["mib"])
        pending = pending[len(results) + 1 :]
    return outputs, Usage(seconds, mib)


def as_hlsl(tools: Tools, batch: Sequence[Shader], for_slang: bool) -> Outputs:
    """What spirv-cross makes of each shader. This is not timed."""
    folder = scratch()

    def translate(shader: Shader) -> Path | None:
        done = attempt(
            tools.bin / "spirv-cross", "--hlsl", "--shader-model", "62", "--hlsl-enable-16bit-types", shader.module
        )
        if done.returncode:
            return None
        path = folder / f"{shader.name}.hlsl"
        path.write_text(with_plain_parameters(done.stdout) if for_slang else done.stdout)
        return path

    return {shader: path for shader, path in zip(batch, each(translate, batch)) if path}


def with_plain_parameters(hlsl: str) -> str:
    """For CUDA, Slang takes system values only as parameters of the entry point, and not in a struct."""
    values = re.findall(r"(\w+) (gl_\w+) : (SV_\w+);", hlsl)
    parameters = ", ".join(f"{kind} given_{name} : {semantic}" for kind, name, semantic in values)
    return re.sub(r"\bstage_input\.", "given_", re.sub(r"\(\w+ stage_input\)", f"({parameters})", hlsl))
