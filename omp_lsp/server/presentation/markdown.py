"""A user's names and our messages, as Markdown that shows them as they are."""

from omp_lsp.model.patterns import lazy

_CODE_OR_MARKUP = lazy(r"(`[^`]*`)|([\\`*_\[\]<>&])")


def code(name: str) -> str:
    return "`" + " ".join(name.replace("`", "'").split()) + "`"


def text(message: str) -> str:
    """Only the backticks of a message are markup."""
    return _CODE_OR_MARKUP.sub(lambda m: m[1] or "\\" + m[2], " ".join(message.split()))
