"""A git remote as a link between sites."""
