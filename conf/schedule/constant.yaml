kind: constant
strength: 1e-3
budget: null  # strength × steps, in place of strength
