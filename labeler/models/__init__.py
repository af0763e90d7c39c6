from importlib import import_module
from pkgutil import iter_modules

# Django finds models by importing this package. Code imports them from their own modules.
for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")
