# E2b: one budget, placed early, in the middle or late, at two widths. The middle onsets are ours.
seeds: 3
schedule: window
schedule.budget: 20
arms:
  early_narrow: {schedule.start: 0%, schedule.width: 10%}
  middle_narrow: {schedule.start: 45%, schedule.width: 10%}
  late_narrow: {schedule.start: 90%, schedule.width: 10%}
  early_wide: {schedule.start: 0%, schedule.width: 25%}
  middle_wide: {schedule.start: 37.5%, schedule.width: 25%}
  late_wide: {schedule.start: 75%, schedule.width: 25%}
