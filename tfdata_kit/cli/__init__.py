"""The `tfdata-kit` command, one module a subcommand."""
