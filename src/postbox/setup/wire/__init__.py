"""`postbox wire` and `postbox init`: put folders on a mailbox, and take them off."""
