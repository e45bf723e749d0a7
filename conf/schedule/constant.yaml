kind: constant
strength: ${oc.select:task.recipe.constant_strength.${decay.mode},1e-3}
budget: null  # the sum of strength × rate ÷ optimizer.lr, in place of strength

# For hydra.utils.instantiate, which needs the run's length for shares and budgets.
_target_: cwcc.config.specs.make_schedule
steps: ${oc.select:steps,null}
