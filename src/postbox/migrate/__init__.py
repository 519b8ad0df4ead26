"""Read briefs and other tools' stores. `talk/importing.py` writes what is found."""
