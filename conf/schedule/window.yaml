kind: window
start: 25%  # a share of the run, or steps
width: 25%
strength: ${oc.select:task.recipe.window_strength.${decay.mode},4e-3}
budget: null  # the sum of strength × rate ÷ optimizer.lr, in place of strength

# For hydra.utils.instantiate, which needs the run's length for shares and budgets.
_target_: cwcc.config.specs.make_schedule
steps: ${oc.select:steps,null}
