"""The command line: its flags, its messages, and what each command prints."""
