kind: triggered
fitted: 0.99  # decay opens at the first evaluation with this training accuracy
width: 25%  # the longest that it stays open: a share of the run, or steps
strength: ${oc.select:task.recipe.window_strength.${decay.mode},4e-3}
budget: null  # the sum of strength × rate ÷ optimizer.lr, in place of strength
until: none  # or a diagnostic that closes it sooner: weight_norm_sq, condensation or bridge
ratio: 0.5  # of that diagnostic to its value at the opening

# For hydra.utils.instantiate, which needs the run's length for shares and budgets.
_target_: cwcc.config.specs.make_schedule
steps: ${oc.select:steps,null}
