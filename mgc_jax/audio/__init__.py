"""From files and arrays to samples. Nothing here imports JAX, so workers start quickly."""

# The values of `augment.waveform`. An index here is part of each augmentation's seed.
WAVEFORM_AUGMENTATIONS = ("stretch", "pitch", "noise", "compress")
