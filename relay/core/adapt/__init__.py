"""Adapts a source's tool definitions and results to the profile of one client.

`names` and `schemas` adapt the tool list, using `keywords`, `simplified_schema` and
`property_names`. `results` adapts a result that fails the `fast_path` check: `blocks` repairs it,
`duplicates` removes repeated data, `images` converts images and `paging` splits it into pages.
`other_results` does the same for resources, prompts and errors.
"""
