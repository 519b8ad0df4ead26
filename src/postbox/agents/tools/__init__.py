"""The tools that a model can call. A tool's docstring is sent to the model as its description."""
