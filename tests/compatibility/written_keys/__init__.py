"""Golden tests of the keys that this version writes. Renaming an identifier must not change them.

A deliberate change needs a new format version, an archive in `tests/stored`, and an entry in
`docs/formats.md`. JSON keys are compared as sets, and CSV headers in order.
"""
