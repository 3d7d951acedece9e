"""`RecordDataset`, and what every source and transform builds on."""
