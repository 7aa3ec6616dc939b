"""Plans and inventories laid out for people to read. Nothing here decides or writes."""
