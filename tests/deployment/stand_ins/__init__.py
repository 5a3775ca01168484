"""Stand-ins for the real devices."""
