"""Truth and detection files: one small reader a format, recognised by content."""

# Lazy, so that `vjface detect` loads the writers alone.
lazy from vjface.formats.annotations.truth import ImageTruth, Truth, load_truth, read_truth

__all__ = ["ImageTruth", "Truth", "load_truth", "read_truth"]
