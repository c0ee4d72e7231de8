"""From a study to a static site: data shards, Jinja pages, and an atomic write."""
