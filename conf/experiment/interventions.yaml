# Is it decay? Each arm is compared with the run that has no decay and no intervention and is otherwise the same.
# Each dose is the best of three on seeds 0 to 3, as `python -m experiments.studies interventions` chooses it.
seeds: 12
schedule.start: 25%
schedule.width: 25%
arms:
  none: {schedule: none}
  decay: {schedule: window}

  # Does another intervention do what decay does?
  lr: {schedule: none, intervention: lr, intervention.strength: 10}
  freeze: {schedule: none, intervention: freeze, intervention.targets: qk}
  weight_noise: {schedule: none, intervention: weight_noise, intervention.strength: 0.01}
  label_noise: {schedule: none, intervention: label_noise, intervention.strength: 0.3}
  norm_cap: {schedule: none, intervention: norm_cap, intervention.strength: 0.1}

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
    schedule.strength: 8
    decay.mode: cautious
    optimizer.warmup: 5%
    optimizer.lr_schedule: cosine
