"""A git repository as a worker uses it: its branches, worktrees and commits. It knows no queue."""
