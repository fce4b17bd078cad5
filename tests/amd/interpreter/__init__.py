"""Runs clang's assembly for AMD GPUs, with the lanes of each wave in lockstep.

`assembly` parses the text, and `program` turns each line into a step from `scalar`, `vector`,
`access` or `control`. A step changes a `wave` and its `memory`, and `gpu` picks the next wave.

An instruction takes effect whole and at once. There are no caches, so memory is sequentially
consistent, and fences and waits for memory do nothing.
"""
