"""The known sources and attached clients, and the catalog of each room."""
