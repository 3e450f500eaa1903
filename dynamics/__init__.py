"""Games, and the algorithms that play them: the flow (5), the iterates (4) and the learners."""

import time

import lazy_loader

# A source file modified after this time may differ from the code that this process runs.
_IMPORT_TIME = time.time()

# The names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
