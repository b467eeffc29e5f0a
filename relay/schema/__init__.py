"""JSON Schema: compilation, validation of arguments, and descriptions of mismatches."""
