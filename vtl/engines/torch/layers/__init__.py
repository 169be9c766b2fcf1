"""Caffe's layers, with a file for each family. Importing a family registers its layers."""

from importlib import import_module
from pkgutil import iter_modules

for family in iter_modules(__path__):
    import_module(f"{__name__}.{family.name}")
