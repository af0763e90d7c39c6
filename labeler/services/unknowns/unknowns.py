"""What the page, the API and the command say of a project's unfamiliar images."""

from typing import Any

from labeler.models import Image, Project
from labeler.services.common import pictures
from labeler.services.common.id_arrays import Ids
from labeler.services.suggestions import unfamiliar
from labeler.services.unknowns import cluster_decisions, clusters

TYPICAL, FRINGE, STRAYS, DECISIONS = 12, 6, 36, 20  # How many of each are listed.


def report(project: Project) -> dict[str, Any]:
    found, check = clusters.found(project), unfamiliar.last_check(project)
    return {
        "score": project.novelty_score,
        "rule": check.rule if check else None,
        "method": clusters.method(project),
        "scored": check.scored if check else 0,
        "unfamiliar": len(found.unfamiliar),
        "clusters": [
            {
                "number": number,
                "size": len(ids),
                "typical": listed(project, ids[:TYPICAL]),
                "fringe": listed(project, ids[TYPICAL:][-FRINGE:]),
            }
            for number, ids in found.clusters.items()
        ],
        "stray_count": len(found.strays),
        "strays": listed(project, found.strays[:STRAYS]),
        "decided": [
            cluster_decisions.outcome(cluster.number, action) | {"person": action.user.username if action.user else ""}
            for cluster in clusters.decided(project)[:DECISIONS]
            if (action := cluster.decision)
        ],
    }


def listed(project: Project, image_ids: Ids) -> list[dict[str, Any]]:
    paths = dict(Image.objects.filter(pk__in=image_ids.tolist()).values_list("pk", "path"))
    return [
        {"id": pk, "path": paths[pk], "url": pictures.url(project, pk, size=pictures.THUMBNAIL, crop=True)}
        for pk in image_ids.tolist()
        if pk in paths
    ]
