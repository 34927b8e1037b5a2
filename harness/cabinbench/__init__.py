"""Benchmark driver-state recognition on drivers that the model has never seen.

Names load on first use: importing this package, as every plugin does, costs almost nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
