"""Each module in views/ and api/ lists its own routes as `urlpatterns`."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from django.urls import URLPattern, include, path

from labeler import api, views


def routes(package: ModuleType) -> list[URLPattern]:
    modules = [import_module(f"{package.__name__}.{module.name}") for module in iter_modules(package.__path__)]
    return [pattern for module in modules for pattern in getattr(module, "urlpatterns", [])]


handler500 = "labeler.views.server_errors.explain"
urlpatterns = [path("api/", include(routes(api))), *routes(views)]
