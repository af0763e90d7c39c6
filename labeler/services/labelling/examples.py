"""The guideline's example images."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from labeler.models import Example, Image, ImageClass, Project, Reason
from labeler.models.labels import VOTING
from labeler.services.common import pictures
from labeler.services.labelling import current_labels
from labeler.validation import validate
from station.errors import Refusal

MOST_PER_CLASS = 12
CANDIDATES = 48
LARGE = 1024  # Pixels along the longer side.


@dataclass(frozen=True)
class ShownExample:
    image: Image
    image_class: ImageClass | None
    caption: str
    url: str
    thumbnail: str


def shown(project: Project) -> list[ShownExample]:
    """By class. An example whose label was undone drops out until it is labelled again."""
    examples = project.examples.filter(image__origin__in=VOTING).select_related("image__image_class")
    return [_shown(project, example) for example in examples.order_by("image__image_class__position", "pk")]


def candidates(project: Project, image_class: ImageClass, *, path: str = "") -> QuerySet[Image]:
    """The images last given this class by people, or those of them whose path contains `path`."""
    images = project.images.filter(origin__in=VOTING, image_class=image_class, example=None, path__icontains=path)
    return images.order_by("-label")[:CANDIDATES]


@transaction.atomic
def add(*, project: Project, image_id: int, caption: str = "") -> ShownExample:
    """Make the image an example, or change its caption."""
    if current_labels.hold(project, [image_id])[image_id].origin not in VOTING:
        raise Refusal("An example needs a person's label. Label the image first.")
    image = project.images.get(pk=image_id)
    if project.examples.filter(image__image_class=image.image_class).exclude(image=image).count() >= MOST_PER_CLASS:
        raise Refusal(f"A class can have at most {MOST_PER_CLASS} examples. Remove one first.")
    example = project.examples.filter(image=image).first() or Example(project=project, image=image)
    example.caption = caption.strip()
    validate(example)
    example.save()
    image.queue_items.filter(reason=Reason.SECOND_OPINION, answer=None).delete()  # The guideline shows its class.
    return _shown(project, example)


def remove(*, project: Project, image_id: int) -> None:
    project.examples.filter(image=image_id).delete()


def _shown(project: Project, example: Example) -> ShownExample:
    url = pictures.url(project, example.image_id, size=LARGE)
    thumbnail = pictures.url(project, example.image_id, size=pictures.THUMBNAIL, crop=True)
    return ShownExample(example.image, example.image.image_class, example.caption, url, thumbnail)
