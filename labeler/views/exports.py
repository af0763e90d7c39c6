from collections import Counter
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import urlencode

from labeler.formats.rows import SUGGESTED
from labeler.models import Origin, Role
from labeler.services.exports import downloads, exporting, originals
from labeler.services.exports.selection import ORIGINS, Selection
from labeler.services.overview import counts
from labeler.services.suggestions import suggestions
from labeler.views.base import ProjectRequest, project_page
from labeler.views.forms import cleaned

LONGEST_ID = 17  # Digits.
ORIGIN_WORDS = {
    Origin.HUMAN: "Labelled blind",
    Origin.IMPORTED: "Imported from a file",
    Origin.ACCEPTED: "Accepted by a reviewer",
    Origin.CORRECTED: "Corrected by a reviewer",
    Origin.BULK: "Labelled in bulk",
    Origin.CERTIFIED: "Certified by an audit",
    SUGGESTED: "Suggested, and seen by nobody",
}


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=[(name, name) for name in exporting.FORMATS])
    origin = forms.MultipleChoiceField(
        choices=[(name, name) for name in ORIGINS], error_messages={"required": "tick at least one."}
    )
    min_confidence = forms.FloatField(min_value=0, max_value=1, required=False)


def _selection(wanted: dict[str, Any]) -> Selection:
    pseudo_labels = wanted["format"] == "augmented_split"
    return Selection(pseudo_labels, wanted["origin"], wanted["min_confidence"] or 0)


@project_page(Role.ADMIN)
def export(request: ProjectRequest) -> HttpResponse:
    project = request.project
    if request.method == "POST":
        wanted = cleaned(ExportForm(request.POST))
        job = exporting.prepare(
            project=project, user=request.user, format=wanted["format"], selection=_selection(wanted)
        )
        query = urlencode(wanted | {"min_confidence": wanted["min_confidence"] or 0}, doseq=True)
        if job:
            return redirect(f"{request.path}?{query}&job={job.pk}")
        return redirect(f"{reverse('export-download', args=[project.slug])}?{query}")
    sizes: Counter[str] = Counter({SUGGESTED: len(suggestions.pending(project))})
    for (origin, _), images in counts.by_origin_and_class(project).items():
        sizes[origin] += images
    ticked = request.GET.getlist("origin") or Origin.values
    job_id = request.GET.get("job", "")
    context = {
        "formats": exporting.FORMATS,
        "chosen": request.GET.get("format", "csv"),
        "origins": [(name, words, sizes[name], name in ticked) for name, words in ORIGIN_WORDS.items()],
        "has_images": sizes.total() > 0,
        "has_labels": any(sizes[name] for name in ORIGINS),
        "job": project.jobs.filter(pk=job_id).first() if job_id.isdecimal() and len(job_id) <= LONGEST_ID else None,
    }
    return render(request, "label_files/export.html", context)


@project_page(Role.ADMIN)
def download(request: ProjectRequest) -> HttpResponseBase:
    wanted = cleaned(ExportForm(request.GET))
    return downloads.response(request.project, wanted["format"], _selection(wanted))


@project_page(Role.ADMIN)
def missing_files(request: ProjectRequest) -> HttpResponse:
    return render(request, "label_files/missing.html", {"warning": originals.warning(request.project)})


urlpatterns = [
    path("p/<slug:slug>/export/", export, name="export"),
    path("p/<slug:slug>/export/download/", download, name="export-download"),
    path("p/<slug:slug>/export/missing/", missing_files, name="export-missing"),
]
