"""The LSTM on one CPU core, compiled by Numba."""
