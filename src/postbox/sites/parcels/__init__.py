"""Carries tasks and messages between sites. `carrier.py` defines what a link must do."""
