"""The HTTP gateway: a separate process that serves Streamable HTTP and forwards it to the hub.

    server → endpoint → access, request → channels → proxy_client → hub

A `Channel` is one client of the hub: a legacy session, or all modern requests with the same token
and client name. Its `AsyncProxyClient` carries its lines to the hub, and a `ResponseQueue` collects
the messages for one HTTP response. Only the hub interprets a request.
"""
