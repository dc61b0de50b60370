"""`omnum run --check`. The checked program imports `conditions` and `outcome`, before it imports NumPy."""
