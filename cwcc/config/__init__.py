"""From a command line and `conf/` to frozen sweeps. Hydra and OmegaConf stop here."""
