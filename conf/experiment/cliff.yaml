# Why does a window from step 0 fail? Each mode and optimizer gets three doses, a factor of four apart.
# Under SGD with momentum 0.9, a decoupled λ ten times the coupled one shrinks the weights as fast.
seeds: 9
steps: 5000
eval_every: 500
schedule: window
schedule.start: [0, 2%, 20%]
schedule.width: 50%
arms:
  none: {schedule: none, optimizer: [adamw, sgd]}
  adam_coupled: {schedule.strength: [1e-3, 4e-3, 1.6e-2]}
  adam_decoupled: {decay.mode: decoupled, schedule.strength: [0.5, 2, 8]}
  sgd_coupled: {optimizer: sgd, schedule.strength: [1e-3, 4e-3, 1.6e-2]}
  sgd_decoupled: {optimizer: sgd, decay.mode: decoupled, schedule.strength: [1e-2, 4e-2, 1.6e-1]}
  warmup: {optimizer.warmup: 1000}
  eps: {optimizer.eps: [1e-4, 1e-3]}
  only:
    decay.targets: [qk, ov, mlp, head]
    schedule.start: [0, 20%]
  all_but:
    decay.targets: [ov+mlp+head, qk+mlp+head, qk+ov+head, qk+ov+mlp]
    schedule.start: [0, 20%]
