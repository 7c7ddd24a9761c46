"""What the prover is asked, and what it says."""

from collections.abc import Iterable
from typing import NamedTuple

from omp_lsp.analysis.world import Chain
from omp_lsp.ir.summary import Frames
from omp_lsp.model import Proof

_RANKS = {Proof.REFUTED: 0, Proof.UNKNOWN: 2, Proof.PROVEN: 3}


class Claim(NamedTuple):
    name: str
    symbol: str
    module: int = 0
    """Where the symbol is looked up, in case it is local."""
    parameter: int = 0


class Answer(NamedTuple):
    proof: Proof
    reason: str
    """Completes "it ...": what the witness does."""
    chain: Chain = ()
    frames: Frames = ()
    """The witness."""
    hazardous: bool = False
    """Not refuted, yet there is evidence against it, so never to be offered."""

    @property
    def rules_out(self) -> bool:
        """Whether the assumption must not be offered."""
        return self.proof is Proof.REFUTED or self.hazardous

    def doubted(self) -> "Answer":
        """A refutation whose witness may never run: too weak to report, too strong to ignore."""
        if self.proof is not Proof.REFUTED:
            return self
        return self._replace(proof=Proof.UNKNOWN, reason=f"possibly {self.reason}", hazardous=True)


def worst(answers: Iterable[Answer], otherwise: Answer) -> Answer:
    """The first refutation, else the first hazard, else the first doubt, else a proof."""
    return min(answers, key=lambda a: _RANKS[a.proof] - a.hazardous, default=otherwise)
