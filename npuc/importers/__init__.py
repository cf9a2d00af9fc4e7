"""Opens a model file, in whichever format it is. Each format is a module or package here."""

from npuc.importers.loading import Model, as_module, load

__all__ = ["Model", "as_module", "load"]
