"""The subcommands, one to a module."""
