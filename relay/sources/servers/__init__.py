"""Other MCP servers as sources. Each is a child process of the hub that uses stdio.

    provider       synchronizes the running servers with servers.json
    supervisor     starts one server, waits for it to exit, and restarts it
    source         the server as a `Source`, in legacy or modern MCP
    handshake      negotiates the protocol version
    process        the process and its pipes
    process_group  terminates it, even if the hub is killed
    output         its stderr, for the hub's log and `tabrelay server log`
    bridge         the child process for a server at a URL, which uses `http_client`

Only `bridge` imports `mcp`, and the hub never imports `bridge`.
"""

# The bridge's notification that a request will get no response: `id`, `sent`, `retry`, `reason`.
REQUEST_LOST_METHOD = "tabrelay/lost"
