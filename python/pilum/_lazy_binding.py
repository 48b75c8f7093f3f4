"""Loads the extension although the engine does not define every declared method yet."""

import importlib
import os
import sys

_flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_LAZY)
importlib.import_module("pilum._core")
sys.setdlopenflags(_flags)
