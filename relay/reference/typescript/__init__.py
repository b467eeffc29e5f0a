"""Parses a bundle's `.d.ts` files, and determines whether they declare a name.

`declaration_parser` converts each file to the records of `index.syntax`, and `exports` determines
what a package lets its users import. `search` evaluates those records lazily: `resolver` finds the
declarations of a name, and `evaluator` finds the members of a type. Anything that they cannot
resolve makes the result "unknown", never "does not exist". Only the parsers need tree-sitter.
"""
