"""Records back into tables: to read, to export and to look at. It needs no TensorFlow."""
