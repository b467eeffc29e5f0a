"""The types of config.toml, and the app and client profiles with their TOML files."""
