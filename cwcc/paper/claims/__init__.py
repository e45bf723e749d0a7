"""The paper's claims as a table, and the rules that turn tables of runs into verdicts."""

from cwcc.paper.claims.catalogue import CLAIMS
from cwcc.paper.claims.verdicts import judge

__all__ = ["CLAIMS", "judge"]
