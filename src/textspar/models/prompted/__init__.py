"""A language model that a prompt makes a classifier, on a server or here."""
