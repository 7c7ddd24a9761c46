"""Reads LLVM's optimization records."""

import os
import re
from pathlib import Path

import yaml

from omp_lsp.ir.summary import Remark

# The base loaders pass over tags, of which LLVM keeps adding new ones.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_remarks(path: Path, with_folders: bool = False) -> tuple[Remark, ...]:
    """In the order that they were made: a later pass can overrule an earlier one."""
    try:
        text = path.read_bytes().decode("utf-8", "replace")
    except FileNotFoundError:
        return ()
    remarks = []
    for record in yaml.load_all(text, _LOADER):
        place = record.get("DebugLoc") or {}
        words = (
            value
            for argument in record.get("Args") or ()
            for value in argument.values()
            if isinstance(value, str)
        )
        name, file = record.get("Name", ""), os.fsdecode(place.get("File", "").encode())
        remarks.append(
            Remark(
                name if re.fullmatch(r"OMP\d+", name) else "",
                file if with_folders else os.path.basename(file),
                int(place.get("Line", 0)),
                int(place.get("Column", 0)),
                record.get("Function", ""),
                re.sub(r" \[OMP\d+\]$", "", "".join(words)),
            )
        )
    return tuple(remarks)
