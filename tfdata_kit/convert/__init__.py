"""Tables to TFRecord shards. Never imports TensorFlow."""
