kind: window
start: 5000  # steps, or a share of the run such as 25%
width: 5000
strength: 4e-3
budget: null  # strength × width, in place of strength

# For hydra.utils.instantiate, which needs the run's length for shares and budgets.
_target_: cwcc.config.specs.make_schedule
steps: ${oc.select:steps,null}
