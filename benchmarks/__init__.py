"""Each kind of work beside its peer, in the same run. See docs/performance.md."""
