"""The spellings of a code that a user may write, wherever one is written."""

import re


def read_code(word: str) -> str:
    """A code as its rule spells it, from either case or from LLVM's number alone."""
    return re.sub(r"^(omp)?(?=\d)", "OMP", word.strip().lower())
