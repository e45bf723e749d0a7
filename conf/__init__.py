"""The built-in config files. Hydra reads them as the package `cwcc.conf`."""
