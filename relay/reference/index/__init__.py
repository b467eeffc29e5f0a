"""The SQLite index of one bundle."""
