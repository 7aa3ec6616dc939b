"""What is done to nodes: patch, cordon, drain and surge. Nothing here asks for consent."""
