"""What is sent between sites, and what it does on arrival. See SPEC.md, section "Sites"."""
