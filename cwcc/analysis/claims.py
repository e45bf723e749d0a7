"""The paper's claims and their judge, under the names that programs import them by."""

from cwcc.paper.claims import CLAIMS, judge

__all__ = ["CLAIMS", "judge"]
