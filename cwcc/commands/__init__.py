"""The subcommands of `cwcc`, a module each, registered in `cwcc.cli.COMMANDS`."""
