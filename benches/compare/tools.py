"""The programs and libraries that the comparison needs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from shell import ROOT, run

BUILDS = ROOT / "target"


@dataclass(frozen=True)
class Tools:
    home: Path
    helpers: Path = BUILDS / "debug"

    @staticmethod
    def install() -> Tools:
        environment = run(ROOT / "tools" / "install", "khronos", "dxc", "cuda", "radv", "routes")
        run("cargo", "build", "--package", "shirr-benches", "--target-dir", BUILDS, cwd=ROOT)
        return Tools(Path(environment.strip()).parent)

    @staticmethod
    def build_release(program: str) -> Path:
        packages = ["--package", "shirr", "--package", "shirr-benches"]
        run("cargo", "build", "--release", *packages, "--bin", program, "--target-dir", BUILDS, cwd=ROOT)
        return BUILDS / "release" / program

    @property
    def bin(self) -> Path:
        return self.home / "bin"

    @property
    def radv(self) -> Path:
        return self.home / "radv" / "driver.json"

    def libraries(self, peer: str) -> list[Path]:
        """The arguments that `peers.py` takes for a peer."""
        patterns = {
            "spirv-opt": ["khronos/lib/libSPIRV-Tools-opt.so"],
            "dxc": ["dxc/libdxcompiler*.so"],
            "nvrtc": [
                "routes/*/bin/libslang-compiler.so*",
                "cuda/lib/libnvrtc-builtins.so*",
                "cuda/lib/libnvrtc.so*",
                "routes/nvidia/*/include",
            ],
        }
        return [next(self.home.glob(pattern)) for pattern in patterns[peer]]
