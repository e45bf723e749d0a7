# Is it decay? Each arm is compared with the run that has no decay and no intervention and is otherwise the same.
# The doses are first guesses until `python -m experiments.studies interventions` has chosen them.
seeds: 12
schedule.start: 25%
schedule.width: 25%
arms:
  none: {schedule: none}
  decay: {schedule: window}

  # Does another intervention do what decay does?
  lr: {schedule: none, intervention: lr, intervention.strength: 3}
  freeze: {schedule: none, intervention: freeze, intervention.targets: ov}
  weight_noise: {schedule: none, intervention: weight_noise, intervention.strength: 0.01}
  label_noise: {schedule: none, intervention: label_noise, intervention.strength: 0.1}
  norm_cap: {schedule: none, intervention: norm_cap, intervention.strength: 0.25}

  # Which component must be free to move for decay to work?
  decay_while_frozen:
    schedule: window
    intervention: freeze
    intervention.targets: [embeddings, qk_1, ov_1, mlp_1, qk_2, ov_2, mlp_2, head]

  # Do the window and its early cliff survive a warm-up and a cosine rate?
  modern_none: {schedule: none, optimizer.warmup: 5%, optimizer.lr_schedule: cosine}
  decoupled:
    schedule: window
    schedule.start: [0%, 25%]
    schedule.strength: 2
    decay.mode: decoupled
    optimizer.warmup: 5%
    optimizer.lr_schedule: cosine
  cautious:
    schedule: window
    schedule.start: [0%, 25%]
    schedule.strength: 2
    decay.mode: cautious
    optimizer.warmup: 5%
    optimizer.lr_schedule: cosine
