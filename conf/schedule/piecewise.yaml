kind: piecewise
points: [[5000, 4e-3], [10000, 0]]  # [step, strength] pairs
interpolate: step  # or linear

# For hydra.utils.instantiate, which needs the run's length for shares and budgets.
_target_: cwcc.config.specs.make_schedule
steps: ${oc.select:steps,null}
