"""What a command says about OpenMP and its GPUs, in any vendor's words."""

import re
from dataclasses import dataclass, field

from omp_lsp.model.patterns import lazy
from omp_lsp.project.arguments.options import Option

NVIDIA = "nvptx64-nvidia-cuda"
AMD = "amdgcn-amd-amdhsa"
ARCH = lazy(r"sm_\d{2,3}[a-z]?|gfx(\d[0-9a-f]{2,3}|\d+(-\d+)?-generic)(:[a-z]+[+-])*", re.A)

_OPENMP = ("-fopenmp", "-fiopenmp", "-qopenmp", "-openmp", "-mp", "-homp", "-qsmp")
_NO_OPENMP = ("-fno-openmp", "-fno-iopenmp", "-qno-openmp", "-nomp", "-hnoomp")
_VENDOR_TARGETS = ("-foffload", "-foffload-options", "-gpu", "-haccel", "-target-accel", "-ta")
_GPU_SWITCHES = (("--target", "gpu"), ("-qoffload", ""))
_NUMBERED = lazy(r"(?:\bcc|nvidia)(\d{2,3}[a-z]?)\b")
_CPU = lazy(
    r"(x86[_-]64|amd64|i[3-6]86|aarch64\w*|arm\w*|(powerpc|ppc)\w*|s390x|systemz|riscv\d+"
    r"|loongarch\d+|spir64_x86_64)(-.*)?"
)


def is_cpu(triple: str) -> bool:
    return bool(_CPU.fullmatch(triple))


def triple_of(text: str) -> str | None:
    if "nvptx" in text:
        return NVIDIA
    return AMD if "amdgcn" in text or "amdgpu" in text else None


@dataclass(slots=True)
class Offload:
    openmp: bool = False
    targeted: bool = False
    """Some offload target is named, be it no GPU that clang knows."""
    disabled: bool = False
    archs: list[str] = field(default_factory=list)
    lto: bool | None = None
    targets: list[str] = field(default_factory=list)
    """As they were written."""

    @property
    def triples(self) -> frozenset[str]:
        return frozenset(filter(None, map(triple_of, self.targets)))

    @property
    def cpu_targets(self) -> tuple[str, ...]:
        """The targets, if all are CPUs. Beside a CPU's triple alone, `native` means that CPU."""
        is_cpu_only = all(map(is_cpu, self.targets)) and set(self.archs) <= {"native"}
        return tuple(dict.fromkeys(self.targets)) if is_cpu_only else ()

    def take(self, option: Option) -> bool:
        """Note an option's meaning. True if it has one here, and so is no flag to pass on."""
        name, value = option.name, option.value
        if name == "-h":
            name, _, value = f"-h{value}".partition("=")
        if name in _OPENMP or name in _NO_OPENMP:
            self.openmp = name in _OPENMP
            self.targeted |= name == "-mp" and "gpu" in value.split(",")
        elif name in ("-foffload-lto", "-fno-offload-lto"):
            self.lto = name == "-foffload-lto"
        elif name == "--offload-arch" or (name in ("-march", "-mcpu") and ARCH.fullmatch(value)):
            self._add(value.split(","))
        elif name == "--no-offload-arch":
            gone = value.split(",")
            self.archs = [arch for arch in self.archs if arch not in gone and "all" not in gone]
        elif name == "-fopenmp-targets" or (name, value) in _GPU_SWITCHES:
            self._name_targets(value)
        elif name in _VENDOR_TARGETS:
            self._take_vendor(name, value)
        else:
            return False
        return True

    def take_forwarded(self, option: Option) -> bool:
        """The same for the value of `-Xopenmp-target`, where `-march` can only mean a GPU."""
        if option.name in ("-march", "-mcpu"):
            self._add([option.value] if option.value.startswith(("sm_", "gfx", "native")) else [])
            return True
        return self.take(option)

    def _add(self, archs: list[str]) -> None:
        self.targeted = True
        # The name of an architecture ends up in the names of files.
        valid = (arch for arch in archs if re.fullmatch(r"\w[\w:+-]{0,60}", arch, re.ASCII))
        self.archs = list(dict.fromkeys([*self.archs, *valid]))

    def _name_targets(self, text: str) -> None:
        self.targeted = True
        self.targets += text.split(",")

    def _take_vendor(self, name: str, value: str) -> None:
        if name == "-foffload":
            self.disabled = value == "disable"
        if value in ("disable", "host"):
            return
        self._name_targets(value)
        self._add([found[0] for found in ARCH.finditer(value)])
        self._add([f"sm_{number}" for number in _NUMBERED.findall(value)])
        words = value.split(",")
        if "ccnative" in words:
            self._add(["native"])
        if name == "-gpu" and ("lto" in words or "nolto" in words):
            self.lto = "lto" in words
