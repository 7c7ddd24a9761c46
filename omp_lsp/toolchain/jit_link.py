"""A stand-in for `nvlink`, which NVIDIA's wheels of CUDA 12 lack: the same linker, as a library.

Usage: python jit_link.py LIBRARY ARCH OUTPUT CUBIN...

It prints what `nvlink -v` does. It runs as a process of its own, so that it can be stopped and
timed like any other tool, and it imports nothing of this package.
"""

import ctypes
import os
import sys

_CUBIN = 1
"""`NVJITLINK_INPUT_CUBIN`."""


def link(library: str, arch: str, output: str, *cubins: str) -> int:
    linker, handle = ctypes.CDLL(library), ctypes.c_void_p()

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        if linker[f"nvJitLinkGet{what}Size"](handle, ctypes.byref(size)) or not size.value:
            return b""
        buffer = ctypes.create_string_buffer(size.value)
        linker[f"nvJitLinkGet{what}"](handle, buffer)
        return buffer.raw

    options = (ctypes.c_char_p * 3)(f"-arch={arch}".encode(), b"-verbose", b"-no-cache")
    status = linker.nvJitLinkCreate(ctypes.byref(handle), len(options), options)
    for cubin in cubins:
        status = status or linker.nvJitLinkAddFile(handle, _CUBIN, os.fsencode(cubin))
    status = status or linker.nvJitLinkComplete(handle)
    for log in ("ErrorLog", "InfoLog") if handle else ():
        sys.stdout.buffer.write(fetch(log).rstrip(b"\0"))
    if status == 0:
        with open(output, "wb") as file:
            file.write(fetch("LinkedCubin"))
    return int(status)


if __name__ == "__main__":
    try:
        sys.exit(link(*sys.argv[1:]))
    except (OSError, AttributeError) as error:
        sys.exit(f"error: {error}")
