"""The driver for any agent that speaks the Agent Client Protocol, and its adapter program."""
