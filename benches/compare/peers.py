"""The other compilers, called through their libraries. Runs as a process of its own, because they can crash.

    peers.py PEER LIBRARY... < jobs > results

Each job is a line of JSON with `input`, `output` and `stage`. Each result has the CPU `seconds` of the compilation
alone, or null if it failed, and the peak `mib` of the process beyond what Python took before.
"""

from __future__ import annotations

import ctypes
import json
import re
import sys
import time
import uuid
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

# Takes the input's path and bytes and its stage, and gives the output unless it fails.
Compiler = Callable[[Path, bytes, str], "bytes | None"]


def function(library: ctypes.CDLL, name: str, result: type = c_int32) -> Callable[..., Any]:
    """A C function whose pointer results stay pointers when they are passed on."""
    found = library[name]
    found.restype = type("Pointer", (c_void_p,), {}) if result is c_void_p else result
    return found


def strings(kind: type, words: list[Any]) -> tuple[Any, int]:
    return (kind * len(words))(*words), len(words)


def spirv_opt(path: str) -> Compiler:
    """The passes of `spirv-opt -O`, without its validation."""
    library, universal_1_6 = ctypes.CDLL(path), 25
    options = function(library, "spvOptimizerOptionsCreate", c_void_p)()
    library.spvOptimizerOptionsSetRunValidator(options, False)

    class Binary(ctypes.Structure):
        _fields_ = [("words", c_void_p), ("count", c_size_t)]

    def optimize(_: Path, code: bytes, __: str) -> bytes | None:
        optimizer, binary = function(library, "spvOptimizerCreate", c_void_p)(universal_1_6), ctypes.POINTER(Binary)()
        library.spvOptimizerRegisterPerformancePasses(optimizer)
        failed = library.spvOptimizerRun(optimizer, code, c_size_t(len(code) // 4), byref(binary), options)
        output = None if failed else ctypes.string_at(binary.contents.words, 4 * binary.contents.count)
        library.spvBinaryDestroy(binary)
        library.spvOptimizerDestroy(optimizer)
        return output

    return optimize


class Dxc:
    """IDxcCompiler3. Methods are called by their place in the table, in which IUnknown has the first three."""

    CLASS, INTERFACE, RESULT = (
        uuid.UUID(text).bytes_le
        for text in (
            "73e22d93-e6ce-47f3-b5bf-f0664f39c1b0",
            "228b4687-5a6a-4730-900c-9702b2203f54",
            "58346cda-dde7-4497-9461-6f87af5e0659",
        )
    )
    RELEASE, COMPILE, DISASSEMBLE, STATUS, BLOB, BYTES, SIZE = 2, 3, 4, 3, 4, 3, 4

    class Buffer(ctypes.Structure):
        _fields_ = [("bytes", c_char_p), ("size", c_size_t), ("code_page", c_uint32)]

    def __init__(self, path: str) -> None:
        self.compiler = c_void_p()
        ctypes.CDLL(path).DxcCreateInstance(self.CLASS, self.INTERFACE, byref(self.compiler))

    @staticmethod
    def call(this: c_void_p, method: int, *arguments: Any) -> int:
        address = ctypes.cast(this, ctypes.POINTER(ctypes.POINTER(c_void_p))).contents[method]
        return int(ctypes.CFUNCTYPE(c_size_t, *[c_void_p] * (1 + len(arguments)))(address)(this, *arguments))

    def operate(self, method: int, data: bytes, code_page: int, *arguments: Any) -> bytes | None:
        result, blob, status, output = c_void_p(), c_void_p(), c_int32(-1), None
        self.call(
            self.compiler,
            method,
            byref(self.Buffer(data, len(data), code_page)),
            *arguments,
            self.RESULT,
            byref(result),
        )
        if result:
            self.call(result, self.STATUS, byref(status))
            if status.value >= 0:
                self.call(result, self.BLOB, byref(blob))
                output = ctypes.string_at(self.call(blob, self.BYTES), self.call(blob, self.SIZE))
                self.call(blob, self.RELEASE)
            self.call(result, self.RELEASE)
        return output

    def compile(self, _: Path, hlsl: bytes, stage: str) -> bytes | None:
        """`-O3`, without validation."""
        profile = {"vertex": "vs", "fragment": "ps", "compute": "cs"}[stage] + "_6_2"
        arguments = f"-T {profile} -E main -O3 -Vd -HV 2018 -enable-16bit-types".split()
        return self.operate(self.COMPILE, hlsl, 65001, *strings(ctypes.c_wchar_p, arguments), None)

    def disassemble(self, _: Path, container: bytes, __: str) -> bytes | None:
        return self.operate(self.DISASSEMBLE, container, 0)


def slang_and_nvrtc(slang_path: str, builtins_path: str, nvrtc_path: str, headers: str) -> Compiler:
    """HLSL to CUDA C++ to PTX, with the fast float functions that shaders use."""
    ctypes.CDLL(builtins_path, ctypes.RTLD_GLOBAL)
    slang, nvrtc = ctypes.CDLL(slang_path), ctypes.CDLL(nvrtc_path)
    session = function(slang, "spCreateSession", c_void_p)(None)

    def to_cuda(path: Path) -> bytes | None:
        request, size, cuda = function(slang, "spCreateCompileRequest", c_void_p)(session), c_size_t(), None
        arguments = [bytes(path), *b"-target cuda -entry main -stage compute -line-directive-mode none".split()]
        if (
            slang.spProcessCommandLineArguments(request, *strings(c_char_p, arguments)) >= 0
            and slang.spCompile(request) >= 0
        ):
            code = function(slang, "spGetEntryPointCode", c_void_p)(request, 0, byref(size))
            code = code or function(slang, "spGetCompileRequestCode", c_void_p)(request, byref(size))
            cuda = ctypes.string_at(code, size.value)
        slang.spDestroyCompileRequest(request)
        return cuda

    def to_ptx(cuda: bytes, has_halves: bool) -> bytes | None:
        program, size, ptx = c_void_p(), c_size_t(), None
        options = [*b"-arch=compute_90 -std=c++17 --use_fast_math --no-cache -w".split(), b"-I" + headers.encode()]
        # The header for 16-bit floats takes long to read, so only kernels that need it get it.
        options, count = strings(c_char_p, options + [b"-DSLANG_CUDA_ENABLE_HALF=1"] * has_halves)
        nvrtc.nvrtcCreateProgram(byref(program), cuda, None, 0, None, None)
        if nvrtc.nvrtcCompileProgram(program, count, options) == 0:
            nvrtc.nvrtcGetPTXSize(program, byref(size))
            text = ctypes.create_string_buffer(size.value)
            nvrtc.nvrtcGetPTX(program, text)
            ptx = text.value
        nvrtc.nvrtcDestroyProgram(byref(program))
        return ptx

    def translate(path: Path, hlsl: bytes, _: str) -> bytes | None:
        cuda = to_cuda(path)
        return cuda and to_ptx(cuda, bool(re.search(rb"\bhalf\d?\b|f16tof32|f32tof16", hlsl)))

    return translate


PEERS: dict[str, Callable[..., Compiler]] = {
    "spirv-opt": spirv_opt,
    "dxc": lambda path: Dxc(path).compile,
    "dxc-listing": lambda path: Dxc(path).disassemble,
    "nvrtc": slang_and_nvrtc,
}


def memory(field: str) -> float:
    """One of the kernel's figures for this process, in MiB."""
    return (
        next(
            int(line.split()[1])
            for line in Path("/proc/self/status").read_text().splitlines()
            if line.startswith(field)
        )
        / 1024
    )


def main() -> None:
    idle = memory("VmRSS")
    compiler, is_warm = PEERS[sys.argv[1]](*sys.argv[2:]), False
    for job in map(json.loads, sys.stdin):
        arguments = Path(job["input"]), Path(job["input"]).read_bytes(), job["stage"]
        # What a library does only once is not charged to a shader.
        is_warm = is_warm or compiler(*arguments) is not None
        start = time.process_time()
        output = compiler(*arguments)
        seconds = time.process_time() - start
        if output:
            Path(job["output"]).write_bytes(output)
        print(json.dumps({"seconds": seconds if output else None, "mib": memory("VmHWM") - idle}), flush=True)


if __name__ == "__main__":
    main()
