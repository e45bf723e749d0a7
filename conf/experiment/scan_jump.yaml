# E9: SCAN's add_prim_jump split, at one budget. The early strength is ours: it follows from that budget.
seeds: 3
task: scan
task.split: add_prim_jump
arms:
  none:
    schedule: none
  early:
    schedule: window
    schedule.start: 0%
    schedule.width: 25%
    schedule.strength: 2e-2
  middle:
    schedule: window
    schedule.start: 25%
    schedule.width: 50%
    schedule.strength: 1e-2
  constant:
    schedule: constant
    schedule.budget: matched
