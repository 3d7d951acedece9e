"""Talks to Kafka's brokers. Never imports TensorFlow."""
