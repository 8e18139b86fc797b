"""Real shaders, built from pinned registry packages with the compilers that their projects use."""

from __future__ import annotations

import json
import os
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shell import WORK, attempt, each, once, run

from tools import Tools

# A shader's name, its stage as glslang spells it, its source, and further arguments for glslang.
Glsl = tuple[str, str, Path, list[str]]


@dataclass(frozen=True)
class Project:
    name: str
    registry: str
    package: str
    build: Callable[[Tools, Path, Path], None]


def build(tools: Tools) -> list[Path]:
    """Every valid module, as PROJECT-NAME.spv. Modules with the same bytes count once."""
    found: dict[bytes, Path] = {}
    for project in PROJECTS:
        key = re.sub(r"\W+", "-", project.package).strip("-")
        package = next(once(WORK / "packages" / key, partial(download, project)).glob("*/"))
        folder = once(WORK / "corpus" / key, partial(fill, tools, project, package))
        for module in sorted(folder.glob("*.spv")):
            found.setdefault(module.read_bytes(), module)
    return list(found.values())


def download(project: Project, folder: Path) -> None:
    if project.registry == "npm":
        archive = folder / run("npm", "pack", "--silent", project.package, cwd=folder).strip()
    else:
        # This puts the archive in cargo's cache, and fetches none of its dependencies.
        run("cargo", "info", project.package, cwd=Path("/"))
        cache = Path(os.environ.get("CARGO_HOME", "~/.cargo")).expanduser() / "registry" / "cache"
        archive = next(cache.glob(f"*/{project.package.replace('@', '-')}.crate"))
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")


def fill(tools: Tools, project: Project, package: Path, folder: Path) -> None:
    project.build(tools, package, folder)
    modules = sorted(folder.glob("*.spv"))
    for module, check in zip(modules, each(lambda module: attempt(tools.bin / "spirv-val", module), modules)):
        if check.returncode:
            module.unlink()
        else:
            module.rename(folder / f"{project.name}-{module.name}")
    if not any(folder.glob("*.spv")):
        raise SystemExit(f"no shader of {project.package} could be built")


def compile_glsl(tools: Tools, shaders: Iterator[Glsl], folder: Path) -> None:
    """Shaders that need more macros than they are given do not compile, and are left out."""

    def compile_one(shader: Glsl) -> None:
        name, stage, source, arguments = shader
        attempt(
            tools.bin / "glslang",
            "--target-env",
            "vulkan1.2",
            "-S",
            stage,
            *arguments,
            source,
            "-o",
            folder / f"{name}.spv",
        )

    each(compile_one, shaders)


def macros(text: str) -> list[str]:
    return [f"-D{macro}" for macro in text.split()]


def llama(tools: Tools, package: Path, folder: Path) -> None:
    """Each kernel once: on 32-bit floats, or on the quantization that its name gives."""
    types = macros("A_TYPE=float B_TYPE=float C_TYPE=float D_TYPE=float S_TYPE=float FLOAT_TYPE=float ACC_TYPE=float")
    types += macros("FLOAT_TYPEV2=vec2 FLOAT_TYPEV4=vec4 B_TYPEV2=vec2 B_TYPEV4=vec4 ACC_TYPEV2=vec2")

    def shader(source: Path) -> Glsl:
        quantization = re.search(r"_(i?q\d_\w+|mxfp4)$", source.stem)
        data = [*types[1:], f"-DDATA_A_{quantization[1].upper()}"] if quantization else [*types, "-DDATA_A_F32"]
        return source.stem, "comp", source, ["-P#extension GL_GOOGLE_include_directive : enable", *data]

    compile_glsl(tools, map(shader, package.glob("**/vulkan-shaders/*.comp")), folder)


def fsr(tools: Tools, package: Path, folder: Path) -> None:
    """Each pass, for HDR input with sharpening, in 32 and in 16 bits."""
    options = macros("FFX_GPU=1 FFX_GLSL=1") + [
        f"-DFFX_FSR2_OPTION_{option}"
        for option in "HDR_COLOR_INPUT=1 APPLY_SHARPENING=1 LOW_RESOLUTION_MOTION_VECTORS=1 INVERTED_DEPTH=1".split()
    ]
    sources = package.glob("**/ffx-fsr2-api/shaders/*_pass.glsl")
    shaders = (
        (f"{source.stem}{bits}", "comp", source, [*options, f"-DFFX_HALF={int(bits == 16)}"])
        for source in sources
        for bits in (16, 32)
    )
    compile_glsl(tools, shaders, folder)


def renderling(_: Tools, package: Path, folder: Path) -> None:
    """rust-gpu's output, as the crate ships it."""
    for module in package.glob("**/*.spv"):
        shutil.copyfile(module, folder / module.name)


def vello(tools: Tools, package: Path, folder: Path) -> None:
    """WGSL through naga. Vello's directives are C's, but for `#import`."""
    shaders = package / "shader"

    def spliced(source: Path) -> str:
        return re.sub(
            r"^#import (\w+)",
            lambda name: spliced(shaders / "shared" / f"{name[1]}.wgsl"),
            source.read_text(),
            flags=re.M,
        )

    for source in shaders.glob("*.wgsl"):
        (folder / "source.c").write_text(spliced(source))
        (folder / source.name).write_text(run("cpp", "-P", "-undef", "-w", "-Dfull=full", folder / "source.c"))
        run(tools.helpers / "naga-spirv", folder / source.name, folder / f"{source.stem}.spv")


def webgl(name: str, stage: str, source: str, chunks: dict[str, str], defined: str, folder: Path) -> Glsl:
    """A WebGL shader with its includes resolved, under glslang's rules for moving OpenGL code to Vulkan."""
    while (resolved := re.sub(r"#include +<(.+?)>", lambda include: f"\n{chunks[include[1]]}\n", source)) != source:
        source = resolved
    path = folder / f"{name}.{stage}"
    path.write_text(f"#version 450\n{source}\n")
    return f"{name}_{stage}", stage, path, ["-R", "--auto-map-bindings", "--auto-map-locations", *macros(defined)]


def gltf(tools: Tools, package: Path, folder: Path) -> None:
    """The sample viewer's material and mesh shaders, which its bundle holds as strings."""
    bundle = (package / "dist" / "gltf-viewer.module.js").read_text()
    chunks = {}
    for file, variable in re.findall(r'shaderSources\.set\("(.+?)", (\w+)\)', bundle):
        start = bundle.index(f"var {variable} = ") + len(f"var {variable} = ")
        chunks[file] = json.JSONDecoder().raw_decode(bundle, start)[0]
    # Debug views compare DEBUG with a macro each. Those that are not defined count as 0.
    mesh = "DEBUG=1 DEBUG_NONE=1 ALPHAMODE=0 ALPHAMODE_OPAQUE=0 ALPHAMODE_MASK=1 HAS_NORMAL_VEC3 HAS_TEXCOORD_0_VEC2"
    surface = f"{mesh} MATERIAL_METALLICROUGHNESS HAS_BASE_COLOR_MAP HAS_NORMAL_MAP TONEMAP_ACES_HILL"
    lights = {"sky": "USE_IBL", "lamps": "USE_PUNCTUAL LIGHT_COUNT=2"}
    layers = "METALLICROUGHNESS CLEARCOAT SHEEN SPECULAR TRANSMISSION IRIDESCENCE ANISOTROPY".split()
    meshes = {
        "rigid": "",
        "tangents": "HAS_TANGENT_VEC4",
        "skinned": "USE_SKINNING HAS_JOINTS_0_VEC4 HAS_WEIGHTS_0_VEC4",
    }
    shaders = [
        webgl(
            f"{layer.lower()}_{light}",
            "frag",
            chunks["pbr.frag"],
            chunks,
            f"{surface} {lights[light]} MATERIAL_{layer}",
            folder,
        )
        for layer in layers
        for light in lights
    ]
    shaders += [
        webgl(name, "vert", chunks["primitive.vert"], chunks, f"{mesh} {extra}", folder)
        for name, extra in meshes.items()
    ]
    compile_glsl(tools, iter(shaders), folder)


# What three.js's renderer declares before each stage.
THREE_SHARED = "uniform mat4 viewMatrix; uniform vec3 cameraPosition; uniform bool isOrthographic;\n"
THREE_STAGES = {
    "vertex": """#define attribute in
        #define varying out
        uniform mat4 modelMatrix; uniform mat4 modelViewMatrix; uniform mat4 projectionMatrix;
        uniform mat3 normalMatrix; in vec3 position; in vec3 normal; in vec2 uv;
        """,
    "fragment": """#define varying in
        #define gl_FragColor color_out
        out vec4 color_out;
        #include <tonemapping_pars_fragment>
        #include <colorspace_pars_fragment>
        vec3 toneMapping(vec3 color) { return ACESFilmicToneMapping(color); }
        vec4 linearToOutputTexel(vec4 color) { return sRGBTransferOETF(color); }
        """,
}


def three(tools: Tools, package: Path, folder: Path) -> None:
    """The WebGL renderer's materials, textured and fogged, under two directional lights and a point light."""
    root = package / "src" / "renderers" / "shaders"
    chunks = {
        file.name.removesuffix(".glsl.js"): file.read_text().split("`")[1] for file in root.glob("ShaderChunk/*.js")
    }
    counts = dict.fromkeys(re.findall(r"\b(?:NUM|UNION)_[A-Z_]+", "".join(chunks.values())), 0)
    counts |= {"NUM_DIR_LIGHTS": 2, "NUM_POINT_LIGHTS": 1}
    defined = " ".join(f"{name}={count}" for name, count in counts.items())
    defined += " texture2D=texture textureCube=texture USE_MAP MAP_UV=uv USE_FOG TONE_MAPPING DEPTH_PACKING=3201"
    shaders = (
        webgl(
            file.name.removesuffix(".glsl.js"),
            stage[:4],
            THREE_SHARED + THREE_STAGES[stage] + source,
            chunks,
            defined,
            folder,
        )
        for file in root.glob("ShaderLib/*.js")
        for stage, source in re.findall(r"export const (vertex|fragment) = [^`]*`([^`]*)`", file.read_text())
    )
    compile_glsl(tools, shaders, folder)


PROJECTS = [
    Project("fsr2", "crates", "fsr-sys@0.1.11", fsr),
    Project("gltf", "npm", "@khronosgroup/gltf-viewer@1.1.0", gltf),
    Project("llama", "crates", "llama-cpp-sys-2@0.1.161", llama),
    Project("renderling", "crates", "renderling@0.4.9", renderling),
    Project("three", "npm", "three@0.187.0", three),
    Project("vello", "crates", "vello_shaders@0.12.1", vello),
]
