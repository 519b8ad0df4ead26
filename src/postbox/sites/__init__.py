"""Other machines. `items/` decides what is sent, and `parcels/` delivers it reliably."""
