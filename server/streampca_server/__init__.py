"""The streampca server. Imports run one way: app, rpc, registry, then numerics and storage."""
