"""Random programs, run on NumPy and on omnum. `python -m differential --help`, from tests/, runs many."""
