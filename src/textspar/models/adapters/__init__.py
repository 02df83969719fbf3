"""Each kind of model that people have, as a `Classifier`."""
