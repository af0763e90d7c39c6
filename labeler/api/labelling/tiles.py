"""What the grids' endpoints share."""

import math
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from labeler.api.base import IdField, Serializer
from labeler.api.decisions import DecisionView
from labeler.models import ImageClass, Role
from labeler.services.labelling import selections, tiles
from labeler.services.projects import classes
from station.errors import Refusal

MOST_TILES = 1000
MOST_VERDICTS = 10_000


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "integer"}], "description": "A class's name, or its id."})
class NamedClass(serializers.Field):  # type: ignore[type-arg]
    def to_internal_value(self, data: Any) -> str | int:
        if type(data) not in (str, int):
            raise serializers.ValidationError("Give a class's name as text, or its id as a number.")
        named: str | int = data
        return named


class Share(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not 0 <= (share := super().to_internal_value(data)) <= 1:
            raise serializers.ValidationError("Give a number from 0 to 1.")
        return share


class IdList(serializers.CharField):
    """Ids with commas between them."""

    def __init__(self, most: int, **options: Any) -> None:
        super().__init__(help_text=f"Up to {most:,} image ids, with commas between them.", **options)
        self.most = most

    def run_validation(self, data: Any = serializers.empty) -> Any:
        text = super().run_validation(data)
        return text and serializers.ListField(child=IdField(), max_length=self.most).run_validation(text.split(","))


class PageWanted(Serializer):
    count = serializers.IntegerField(min_value=1, max_value=MOST_TILES, default=100)
    cursor = serializers.CharField(default=None, help_text="From the `next` of the page before.")

    def validate_cursor(self, text: str | None) -> tiles.Cursor | None:
        if text is None:
            return None
        value, _, image_id = text.partition("_")
        number = serializers.FloatField().run_validation(value)
        if not math.isfinite(number):
            raise serializers.ValidationError("This is not a cursor that a page gave.")
        return tiles.Cursor(number, IdField().run_validation(image_id))


class ConfidenceRange(Serializer):
    least_confidence = Share(default=None)
    most_confidence = Share(default=None)


class ShownClass(Serializer):
    id = IdField()
    name = serializers.CharField()
    colour = serializers.IntegerField()


class Tile(Serializer):
    id = IdField()
    path = serializers.CharField()
    width = serializers.IntegerField()
    height = serializers.IntegerField()
    frame = serializers.IntegerField(allow_null=True)
    label: Any = ShownClass(allow_null=True)
    origin = serializers.CharField(help_text="Of the label; empty where there is none.")
    suggested = ShownClass(allow_null=True, help_text="Only an image with no label has a suggestion.")
    confidence = serializers.FloatField(allow_null=True)


class TilePage(Serializer):
    results = Tile(many=True)
    next = serializers.CharField(allow_null=True, help_text="The address of the next page.")
    total = serializers.IntegerField(allow_null=True, help_text="Given with the first page.")


class SelectionOutcome(Serializer):
    action = IdField(help_text="What to name to undo it.")
    stored = serializers.IntegerField(help_text="How many images were decided.")
    left_alone = serializers.ListField(child=IdField(), help_text="Images that keep an earlier decision.")


class GridView(DecisionView):
    read_role = write_role = Role.REVIEWER
    _classes: dict[str | int, ImageClass] | None = None

    def find_class(self, named: str | int) -> ImageClass:
        """Pages send ids, which keep their meaning if a class is renamed while a decision waits to be sent."""
        if self._classes is None:
            self._classes = dict(classes.by_id(self.project).items())  # A copy that takes names too.
        if named not in self._classes:
            if isinstance(named, int):
                raise Refusal(f"This project has no class with the id {named}.")
            self._classes[named] = classes.find(self.project, named)
        return self._classes[named]

    def tile_page(self, page: tiles.Page) -> Response:
        cursor = page.cursor and f"{page.cursor.value!r}_{page.cursor.image_id}"
        following = cursor and replace_query_param(self.request.get_full_path(), "cursor", cursor)
        return Response({"results": page.tiles, "next": following, "total": page.total})


def stored(outcome: selections.Outcome) -> Response:
    return Response(outcome._asdict(), status=201)
