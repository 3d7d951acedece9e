"""The operations on records and FIDs that only Monolith's programs use."""
