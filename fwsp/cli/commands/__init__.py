"""The subcommands of `fwsp`. Each docstring is the text of its `--help`."""
