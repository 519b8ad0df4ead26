"""The command line and the slash commands: they parse arguments, and print text or JSON."""
