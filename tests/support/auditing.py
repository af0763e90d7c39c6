"""A project with suggestions to audit, and people who answer from the truth."""

from labeler.models import Image, Role
from labeler.services.audits import audits
from labeler.services.labelling import labels, queue
from tests.support.factories import add_suggestions

BOUND = 0.1  # Ten times fewer draws than the default.


def suggested_images(project, count=400, *, confidence=0.999):
    """Images without files, all suggested rightly: the first and second class in turn."""
    group = project.groups.create(name="all", split="train")
    images = Image.objects.bulk_create(
        Image(project=project, path=f"{n}.jpg", sha256=f"{n:064}", width=4, height=3, group=group, split="train")
        for n in range(count)
    )
    add_suggestions(project, images, [n % 2 for n in range(count)], [confidence - n / 1e7 for n in range(count)])
    return images


def start(project, user, **terms):
    return audits.start(project=project, user=user, **{"bound": BOUND, "seed": 0, **terms})


def label(project, user, image, *, agree=True):
    image_class = project.classes[(int(image.path.removesuffix(".jpg")) + (not agree)) % 2]
    return labels.label_image(
        project=project, user=user, role=Role.ANNOTATOR, image_id=image.pk, image_class=image_class
    )


def answer_next(project, user, *, agree=True):
    [image] = queue.next_images(project=project, user=user, count=1, resume=True)
    return image, label(project, user, image, agree=agree)


def finish(audit, *people, wrong=lambda image: False):
    """People take turns until the audit ends. Returns their actions."""
    done = []
    while audits.running(audit.project):
        assert len(done) < audit.size
        person = people[len(done) % len(people)]
        [image] = queue.next_images(project=audit.project, user=person, count=1, resume=True)
        done.append(label(audit.project, person, image, agree=not wrong(image)))
    audit.refresh_from_db()
    return done
