"""The names, signatures and flags that programs for Monolith expect."""
