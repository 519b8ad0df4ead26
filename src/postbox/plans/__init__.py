"""Plans: a Markdown checklist becomes a group of tasks, and can be applied again as it changes."""
