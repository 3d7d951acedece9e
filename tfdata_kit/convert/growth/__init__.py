"""What appending to a dataset takes, beyond converting into a new one."""
