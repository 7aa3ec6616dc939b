"""The one way through: build a plan, check it, write the journal, and carry it out."""
