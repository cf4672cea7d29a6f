"""Types and functions shared by the four engines. The only dependency is NumPy."""
