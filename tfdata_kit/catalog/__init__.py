"""What is known of stored records, above all a dataset's manifest. Never imports TensorFlow."""
