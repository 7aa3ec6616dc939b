"""Cordons and evictions, as steps that the executor runs. Nothing here asks for consent."""
