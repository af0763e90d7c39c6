from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from labeler.models import Role
from labeler.services.jobs import jobs
from labeler.views.base import ProjectRequest, back, project_page


@project_page(Role.ANNOTATOR)
def job_progress(request: ProjectRequest, job_id: int) -> HttpResponse:
    """What parts/job.html polls. When the job ends, the page around it reloads to show what it made."""
    job = get_object_or_404(jobs.visible(request.project, request.role), pk=job_id)
    if request.htmx and not job.pending:
        return HttpResponseClientRefresh()
    return render(request, "parts/job.html", {"job": job})


@project_page(Role.ADMIN)
@require_POST
def cancel(request: ProjectRequest, job_id: int) -> HttpResponse:
    jobs.cancel(job=get_object_or_404(request.project.jobs, pk=job_id))
    return back(request)


@project_page(Role.ADMIN)
@require_POST
def retry(request: ProjectRequest, job_id: int) -> HttpResponse:
    jobs.retry(job=get_object_or_404(request.project.jobs, pk=job_id))
    return back(request)


urlpatterns = [
    path("p/<slug:slug>/jobs/<int:job_id>/", job_progress, name="job"),
    path("p/<slug:slug>/jobs/<int:job_id>/cancel/", cancel, name="cancel-job"),
    path("p/<slug:slug>/jobs/<int:job_id>/retry/", retry, name="retry-job"),
]
