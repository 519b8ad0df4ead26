"""The operations on a task: send, claim, report and the rest."""
