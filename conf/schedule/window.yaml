kind: window
start: 5000  # steps, or a share of the run such as 25%
width: 5000
strength: 4e-3
budget: null  # strength × width, in place of strength
