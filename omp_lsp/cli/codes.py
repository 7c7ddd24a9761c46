"""Finds the rule that a user means."""

from omp_lsp.cli.arguments import did_you_mean
from omp_lsp.model import UserError
from omp_lsp.model.codes import read_code
from omp_lsp.rules.catalog import RULES, find_rule


def known_code(word: str, where: str = "") -> str:
    if rule := find_rule(word):
        return rule.code
    near = did_you_mean(read_code(word), RULES)
    raise UserError(f"There is no code `{word}`{where}.{near} `omp-lsp explain` lists the codes.")
