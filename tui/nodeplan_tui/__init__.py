"""What a person sees: the commands in `cli` and the Textual app in `app`. Rules live in `nodeplan`."""
