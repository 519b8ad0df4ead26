"""Who is calling, and on which store. Every operation of the library starts from these."""
