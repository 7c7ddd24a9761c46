"""Usage: conda_install.py FOLDER [--no-deps] SPEC...

Installs conda-forge packages into FOLDER, so that nobody needs conda to run the tests.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: Path, words: list[str]) -> None:
    specs = [word for word in words if word != "--no-deps"]
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    if specs != words:
        names = {spec.partition("=")[0] for spec in specs}
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, folder, execute_link_scripts=False, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).resolve(), sys.argv[2:]))
    # Rattler hands over its result from a thread that cannot be joined. If that thread is still
    # inside Python when the interpreter shuts down, it crashes, so leave with no shutdown
    # (https://github.com/PyO3/pyo3-async-runtimes/issues/40). A failed install has raised by now.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
