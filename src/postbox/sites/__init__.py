"""Other machines: `items/` decides what crosses, and `parcels/` gets it there once."""
