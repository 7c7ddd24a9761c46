"""From a snapshot to the programs that it holds."""

import os
import re
from pathlib import Path

from omp_lsp.model import Language, Program, Project, Snapshot, Unit, UserError

_LANGUAGES = {".c": Language.C, ".cc": Language.CXX, ".cpp": Language.CXX, ".cxx": Language.CXX}
_MAIN = re.compile(rb"\bint\s+main\s*\(")


class ProjectLoader:
    def load(self, snapshot: Snapshot) -> Project:
        found = set()
        for path in snapshot.paths:
            if not path.exists() and path not in snapshot.buffers:
                raise UserError(f"`{path}` does not exist; check the path")
            found |= {path, *(file for file in snapshot.buffers if file.is_relative_to(path))}
            for folder, folders, names in os.walk(path):
                folders[:] = [name for name in folders if not name.startswith(".")]
                found |= {Path(folder, name) for name in names}
        sources = sorted(path for path in found if path.suffix in _LANGUAGES)
        if not sources:
            raise UserError("found no C or C++ sources; name some", code="no-kernels")
        settings = snapshot.settings
        flags = ("-O2", *(flag for flag in settings.flags if "offload-lto" not in flag))
        units = [
            Unit(
                source,
                source.parent,
                _LANGUAGES[source.suffix],
                flags,
                settings.arch or ("sm_80",),
                "-fno-offload-lto" not in settings.flags,
                settings.compiler,
                settings.compiler is not None,
            )
            for source in sources
        ]
        mains = [
            unit
            for unit in units
            if _MAIN.search(
                snapshot.buffers[unit.source]
                if unit.source in snapshot.buffers
                else unit.source.read_bytes()
            )
        ]
        rest = tuple(unit for unit in units if unit not in mains)
        programs = tuple(Program(main.source.stem, (main, *rest)) for main in mains)
        notes = () if settings.arch else ("No architecture is named, so this is for `sm_80`.",)
        return Project(snapshot.root, programs or (Program(snapshot.root.name, rest),), notes=notes)
