"""Triton kernels that train a whole pack of one-layer LSTMs in a few launches."""
