"""Times public NumPy programs that other people wrote. `python -m benchmarks.public -h` says how."""
