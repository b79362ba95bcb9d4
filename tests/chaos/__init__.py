"""Racing writers, short streams, faults and an upgrade, on real servers."""
