"""From whatever the user points at to a `Run`: images, a store, a file or arrays, labelled or not."""
