"""Which of an image's labels is the current one."""

from collections.abc import Iterable

from django.db import connection

from labeler import sql
from labeler.models.images import Image
from labeler.services import bulk

# The outer join yields a row of nulls for an image that has no label left.
SETTLE = """
    UPDATE labeler_image SET (label_id, image_class_id, origin) = (
        SELECT best.id, best.image_class_id, COALESCE(best.origin, '')
        FROM (SELECT 1) AS one_row LEFT JOIN labeler_label AS best ON best.id = (
            SELECT label.id
            FROM labeler_label AS label JOIN labeler_action AS act ON act.id = label.action_id
            WHERE label.image_id = labeler_image.id AND act.undone IS NULL
            ORDER BY label.origin = 'certified', label.opinion, label.id DESC
            LIMIT 1
        )
    ) WHERE id IN ({})
"""


def settle(image_ids: Iterable[int]) -> None:
    """Give each image its newest label that stands. Call it in the transaction that changed the labels.

    A person's label beats a certified one, and a further opinion counts only where no other label is left.
    """
    for batch in bulk.batches(sorted(set(image_ids))):
        lock(batch)
        sql.run(SETTLE.format(sql.slots(batch)), batch)


def lock(image_ids: list[int]) -> None:
    """Make other writers of these images wait for this transaction. On SQLite they all do."""
    if connection.features.has_select_for_update:
        list(Image.objects.filter(pk__in=image_ids).order_by("pk").select_for_update(no_key=True).values("pk"))
