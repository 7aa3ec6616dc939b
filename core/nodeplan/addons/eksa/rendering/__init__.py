"""A checked cluster file into the values map, and that into Cluster API objects. Contacts nothing."""
