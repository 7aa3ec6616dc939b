"""What the app knows, kept current in the background. Nothing here draws."""
