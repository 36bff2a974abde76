"""Builds CmdStan models with CmdStan's own flags, into a cache outside its folder."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.build_cache import BUILD_LIMIT, cached, digest
from bench.process import Command, Runner

HEADER = "stan/model/model_header.hpp"
GRADIENT_MAIN = Path(__file__).with_name("cmdstan_gradient.cpp")


@dataclass
class Toolchain:
    home: Path
    cache: Path
    is_tuned: bool  # With -march=native and stanc's --O1.
    has_threads: bool = False

    def run(self, command: Command) -> str:
        return Runner(BUILD_LIMIT).run(command, self.home).output

    @cached_property
    def variables(self) -> dict[str, list[str]]:
        names = ["COMPILE.cpp", "LINK.cpp", "LDLIBS", "SUNDIALS_TARGETS", "TBB_TARGETS"]
        lines = self.run(["make", "-s", *(f"print-{name}" for name in names)]).splitlines()
        pairs = (line.partition("=") for line in lines)
        return {name.strip(): shlex.split(value) for name, _, value in pairs}

    @property
    def compiler(self) -> list[str]:
        flags = ["-march=native"] * self.is_tuned + ["-DSTAN_THREADS"] * self.has_threads
        return self.variables["COMPILE.cpp"] + flags

    @cached_property
    def folder(self) -> Path:
        # The predefined macros tell one compiler, and one processor, from another.
        macros = self.run([*self.compiler, "-E", "-dM", "-x", "c++", "/dev/null"])
        version = self.run([self.home / "bin/stanc", "--version"])
        return self.cache / digest(self.home, version, self.compiler, sorted(macros.splitlines()))

    def precompile_header(self) -> Path:
        source = self.home / "stan/src" / HEADER
        return cached(
            self.folder / f"{HEADER}.gch",
            lambda out: self.run([*self.compiler, "-x", "c++-header", source, "-o", out]),
        )

    def compile(self, source: Path, out: Path) -> None:
        self.precompile_header()
        program, *flags = self.compiler
        self.run([program, "-I", self.folder, *flags, "-x", "c++", source, "-o", out])

    def compile_model(self, program: Path, out: Path) -> None:
        source = out.with_suffix(".hpp")
        level = ["--O1"] if self.is_tuned else []
        self.run([self.home / "bin/stanc", *level, f"--o={source}", program])
        self.compile(source, out)

    def link(self, model: Path, main: Path, out: Path) -> None:
        libraries = (self.variables[name] for name in ("LDLIBS", "SUNDIALS_TARGETS", "TBB_TARGETS"))
        words = [word for library in libraries for word in library]
        self.run([*self.variables["LINK.cpp"], model, main, *words, "-o", out])

    def main_object(self, source: Path) -> Path:
        path = self.folder / f"main-{digest(source.read_bytes())}.o"
        return cached(path, lambda out: self.compile(source, out))

    def sampler_main(self) -> Path:
        prebuilt = self.home / "src/cmdstan/main.o"
        # Eigen aligns its memory by the instruction set, so objects built for two cannot be mixed.
        if prebuilt.exists() and not self.is_tuned and not self.has_threads:
            return prebuilt
        return self.main_object(prebuilt.with_suffix(".cpp"))

    def executable(self, program: Path, main: Path) -> Path:
        folder = self.folder / digest(program.read_bytes())
        model = cached(folder / "model.o", lambda out: self.compile_model(program, out))
        return cached(folder / main.stem, lambda out: self.link(model, main, out))
