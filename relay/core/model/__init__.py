"""The data types and interfaces that all of the core shares."""
