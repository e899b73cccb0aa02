"""The four actors, and the models behind two of them."""
