from functools import cache
from typing import Any

from django.urls import path
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response


@cache
def _description() -> Any:
    """It is the same for every caller, and making it inspects every view while labels wait for the interpreter."""
    return SchemaGenerator().get_schema(public=True)


class Schema(SpectacularJSONAPIView):
    permission_classes = [IsAuthenticated]

    @extend_schema(exclude=True)
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return Response(_description())


urlpatterns = [path("schema/", Schema.as_view(), name="api-schema")]
