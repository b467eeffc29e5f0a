"""The reference library as a source of tools.

`provider` registers `source` while the library has a bundle. `tools` defines the tools, and
`results` runs them against `relay.reference.library`.
"""
