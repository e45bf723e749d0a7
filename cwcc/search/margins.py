"""The error rate and the margins that `seed=auto` shares with the paper's claims.

The margins come from the paper's numbers. A change to any of these voids the published verdicts.
"""

ERROR_RATE = 0.05
# An eighth of the paper's gap between memorizing (0.15) and reasoning (0.93).
NEGLIGIBLE = 0.10
# The paper's two measurements of constant decay under one setting (0.912 and 0.77) are about this far apart.
MATCH = 0.15
