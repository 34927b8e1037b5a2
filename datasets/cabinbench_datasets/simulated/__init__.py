"""Simulators in the four studies' designs. They are fixtures, and no evidence about drivers."""
