"""The options of a conversion. Quick to import, as `tfdata-kit --help` needs them."""
