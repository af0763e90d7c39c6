from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from labeler.errors import Refusal
from labeler.models.audits import Draw
from labeler.models.people import Role
from labeler.models.projects import Project
from labeler.services import audit_offers, audits, certificates, certifying
from labeler.views.base import ProjectRequest, project_page
from labeler.views.fields import PercentField
from labeler.views.forms import cleaned

DRAWS_SHOWN = 60


class TermsForm(forms.Form):
    bound = PercentField(label="Error bound, %", required=False)
    only_class: Any = forms.ModelChoiceField(None, label="Class", required=False, empty_label="Every class")
    share = PercentField(label="Cover, %", required=False, placeholder="best")

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__({"bound": f"{project.error_bound * 100:g}", **data.dict()})
        self.fields["only_class"].queryset = project.all_classes.filter(merged_into=None).order_by("position")  # type: ignore[attr-defined]


@project_page(Role.REVIEWER)
def overview(request: ProjectRequest) -> HttpResponse:
    project = request.project
    if request.method == "POST":
        audit = audits.start(project=project, user=request.user, **cleaned(TermsForm(project, request.POST)))
        return redirect("audit", project.slug, audit.pk)
    form = TermsForm(project, request.GET)
    context: dict[str, Any] = {
        "form": form,
        "running": audits.running(project),
        "audits": project.audits.select_related("only_class").order_by("-pk")[:100],
    }
    if context["running"]:
        context["progress"] = audits.progress(context["running"])
    else:
        try:
            context["offer"] = audit_offers.offer(project, **cleaned(form))
        except Refusal as refusal:
            context["problem"] = refusal
    return render(request, "audits/overview.html", context)


@project_page(Role.REVIEWER)
def one_audit(request: ProjectRequest, audit_id: int) -> HttpResponse:
    audit = get_object_or_404(request.project.audits, pk=audit_id)
    record = certificates.record(audit)
    context = {
        "audit": audit,
        "record": record,
        "certifying": certifying.unfinished(audit),
        "progress": record.progress,
        "steps": list(enumerate(audit.plan.pass_at))[: max(4, record.progress.verdict.errors + 2)],
        "notable": certificates.disagreements(audit)[:DRAWS_SHOWN],
        "held_up": audit.draws.filter(state=Draw.State.SECOND_LOOK, image__asks__not_for__isnull=False).exists(),
    }
    return render(request, "audits/audit.html", context)


@project_page(Role.REVIEWER)
@require_POST
def take_step(request: ProjectRequest, audit_id: int, step: str) -> HttpResponse:
    audits.STEPS[step](audit=get_object_or_404(request.project.audits, pk=audit_id))
    if request.project.audits.filter(pk=audit_id).exists():
        return redirect("audit", request.project.slug, audit_id)
    return redirect("audits", request.project.slug)


urlpatterns = [
    path("p/<slug:slug>/audits/", overview, name="audits"),
    path("p/<slug:slug>/audits/<int:audit_id>/", one_audit, name="audit"),
    *(
        path(f"p/<slug:slug>/audits/<int:audit_id>/{step}/", take_step, {"step": step}, name=f"audit-{step}")
        for step in audits.STEPS
    ),
]
