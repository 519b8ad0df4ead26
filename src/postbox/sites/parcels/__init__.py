"""Carries tasks and messages between sites, over any link. `carrier.py` is what a link must do."""
