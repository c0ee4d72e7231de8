"""One file for each kind of model. Each defines a `ModelKind`, which `loading.KINDS` lists."""
