"""What scripts/fill_docs.py and the site's build are made of."""
