"""Files of records: their framings, codecs and message classes. Never imports TensorFlow."""
