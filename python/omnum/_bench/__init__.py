"""The measurements of `omnum bench`."""
