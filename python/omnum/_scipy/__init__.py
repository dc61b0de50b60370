"""SciPy's everyday routines on the engine. A module here is imported only after SciPy's own."""
