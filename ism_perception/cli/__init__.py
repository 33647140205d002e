"""The `ism` command: thin shells, one file a subcommand."""
