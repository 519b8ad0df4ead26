"""The rules by which a change lands on a branch. Nothing here runs git, or does any other I/O."""
