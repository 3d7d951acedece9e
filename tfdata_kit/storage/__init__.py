"""What is on disk: schemas, manifests, shards and codecs. Never imports TensorFlow."""
