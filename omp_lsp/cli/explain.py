"""`omp-lsp explain`."""

import sys
from argparse import Namespace

from omp_lsp.cli import terminal, wording
from omp_lsp.cli.codes import known_code
from omp_lsp.cli.status import Status
from omp_lsp.cli.terminal import Style
from omp_lsp.model import UserError
from omp_lsp.rules.catalog import RULES

_WIDEST = 100


def run(arguments: Namespace) -> Status:
    style = Style.of(sys.stdout, arguments.color)
    if arguments.code is None:
        terminal.out(_listing(style))
        return Status.CLEAN
    try:
        page = RULES[known_code(arguments.code)].page.rstrip() + "\n"
    except UserError as error:
        terminal.say(f"error: {error.message}")
        return Status.FAILED
    terminal.out(_typeset(page, style) if style.color else page)
    return Status.CLEAN


def _listing(style: Style) -> str:
    rows = [
        [(code, "bold"), (rule.severity, rule.severity), (rule.title, "")]
        for code, rule in sorted(RULES.items())
    ]
    return "\n".join([*wording.table(rows, style), "", "`omp-lsp explain CODE` says more.", ""])


def _typeset(page: str, style: Style) -> str:
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console(force_terminal=True, width=min(style.columns or _WIDEST, _WIDEST))
    with console.capture() as capture:
        console.print(Markdown(page, code_theme="ansi_dark", hyperlinks=False))
    return capture.get()
