"""Persistent history of the calls that a port's hub has handled.

    writer     the hub's interface: a bounded backlog and the thread that writes it
    store      that thread's database operations: insert, update and prune
    reader     read-only queries, which need no hub; `follower` polls for finished calls
    schema     the tables, their migrations, and the final state of abandoned calls
    files      paths, body files, and erasing the history
    entry      the unit that is written; `redaction` removes its secrets
    filter     the filter syntax
    export     the JSON Lines format

A call's row is small, so that a filter can scan every row. Its body (arguments, result, error) is
in a second table, and each large part of a body is in a separate file.
"""
