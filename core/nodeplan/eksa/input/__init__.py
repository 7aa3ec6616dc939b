"""Reading and checking a cluster file and its versions. Renders nothing, and never changes what it reads."""
