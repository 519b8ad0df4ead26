"""`postbox doctor`: find what is wrong, and name the command that fixes it."""
