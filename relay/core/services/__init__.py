"""Features built on the lower layers: builtin tools, subscriptions and completions."""
