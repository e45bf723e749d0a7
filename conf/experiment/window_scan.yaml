# E2a: one window of decay at seven onsets, against no decay and the same budget spread over the run.
seeds: 3
arms:
  none:
    schedule: none
  constant:
    schedule: constant
    schedule.budget: matched
  window:
    schedule: window
    schedule.start: [0%, 12.5%, 25%, 37.5%, 50%, 62.5%, 75%]
    schedule.width: 25%
    schedule.strength: 4e-3
