"""The relay: everything between an MCP client and a source of tools.

The packages are layered, and each imports only from the rows below it:

    hub                         the process that composes the other packages
    sources, sessions, proxies  tabs and servers; MCP sessions; stdio and HTTP transports
    reference, hub_client       the reference library; clients of a running hub
    storage                     settings, trust and history on disk
    core, net                   catalog, calls, policy and pairing, without I/O; socket helpers
    schema                      JSON Schema validation
    protocol                    wire formats
    config                      settings types, and app and client profiles
    util                        helpers without dependencies in `relay`

`tabrelay stdio` imports this module, so it imports nothing.
"""

VERSION = "0.2.0"
DEFAULT_PORT = 51735
