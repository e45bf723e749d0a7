# Why do some seeds fail? Every window is 5,000 steps wide, at the paper's λ.
seeds: 24
schedule: window
schedule.width: 5000
arms:
  # E8's runs, with the embeddings and the other matrices each at an initial scale of 0.5 or 1.1.
  both_small: {model.gamma: 0.5}
  large_embeddings: {model.gamma: 0.5, model.token_scale: 2.2, model.position_scale: 2.2}
  large_matrices: {model.gamma: 1.1, model.token_scale: 0.454545, model.position_scale: 0.454545}
  both_large: {model.gamma: 1.1}

  # The default model, the same with larger embeddings, and the same with other batches from some step on.
  original: {schedule.start: 2500, steps: 12500}
  tripled: {schedule.start: 2500, steps: 12500, model.token_scale: 3, model.position_scale: 3}
  reshuffled:
    schedule.start: 2500
    steps: 12500
    intervention: reshuffle
    intervention.start: [0, 100, 500, 2500, 5000, 7500]
    intervention.width: 100%  # to the end of the run, so the warning that it is cut short is expected
