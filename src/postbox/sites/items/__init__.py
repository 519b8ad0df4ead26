"""What crosses between sites, and what it does on arrival. SPEC.md ("Sites") has the argument."""
