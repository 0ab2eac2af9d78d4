"""The service: its JSON API, its site, and the core that both share with the worker."""
