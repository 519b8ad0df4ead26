"""Links through NATS JetStream: parcels between sites, a pool of work, and the fleet's locks."""
