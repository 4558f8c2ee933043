"""Sweeps: many trials of one scenario, each an ordinary run in a folder of its own."""
