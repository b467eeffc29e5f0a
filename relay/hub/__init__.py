"""The hub: one process for each user and port, which connects the core to sockets and files.

__main__          takes the lock and opens the control socket, before any slow import
hub               creates the components, runs their tick, and shuts them down
host              the core's clock, threads and log
acceptor          turns each new connection into a `proxy_connection` or a `control_connection`
command_handlers  runs the commands of the dashboard and the CLI
event_publisher   sends changes to dashboards
call_recorder     converts calls into records for history and dashboards
persistence       loads and saves settings, trust, overrides and the catalog cache
result_files      saves retained results for the next hub
providers         servers and the reference library, imported once the user has added one
"""
