"""`postbox setup --remove-all`: take postbox off the machine, and say what is left."""
