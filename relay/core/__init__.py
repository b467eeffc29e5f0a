"""The relay's decisions. The core does no I/O: the clock and threads come from its `Host`.

Its packages, from the top layer down:

- `relay` creates the components and connects their signals.
- `services`: the builtin tools, resource subscriptions and completions.
- `calls`: the life cycle of a call.
- `routing`: the choice of a source, tool lists, pairing links and guidance for the model.
- `policy` and `pairing`: whether a call may run, and whether a tab may connect.
- `registry`: sources, clients and catalogs.
- `model`: data types and interfaces.
- `adapt`: results, schemas and names, adapted to a client profile.

A component receives the components that it calls. It reaches a higher layer only by a `Signal`.
"""
