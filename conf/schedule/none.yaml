kind: none
_target_: cwcc.config.specs.make_schedule  # for hydra.utils.instantiate
