"""The recorded benchmarks: a benchmark file each, and the Python that its layout or rule needs."""
