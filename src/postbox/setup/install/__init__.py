"""`postbox setup`: add postbox to a client, a project or a shell, and remove it again."""
