from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from labeler.models import Role
from labeler.services.maintenance import deleting
from labeler.services.projects import projects
from labeler.views.base import ProjectRequest, project_page
from labeler.views.edits import Edit
from labeler.views.forms import refusals_shown_in


@project_page(Role.ADMIN)
def project_settings(request: ProjectRequest) -> HttpResponse:
    project = request.project
    edit = Edit.of_columns(request, lambda: project, projects.SETTINGS)
    form = edit.form
    form.fields["pass_class"] = forms.ModelChoiceField(
        project.all_classes.filter(merged_into=None).order_by("position"),
        required=False,
        empty_label="None",
        help_text="The class of good images. Scores then say how many bad ones would pass.",
    )
    if form.is_valid():
        with refusals_shown_in(form), edit.saving() as edited:
            projects.change_settings(project=project, **edited)
            messages.success(request, "Settings saved.")
            return redirect("settings", project.slug)
    return render(request, "projects/settings.html", {"form": form})


@project_page(Role.ADMIN)
@require_POST
def delete_project(request: ProjectRequest) -> HttpResponse:
    deleting.delete_project(project=request.project, typed_name=request.POST.get("confirm", ""))
    messages.success(request, f"{request.project.name} is deleted.")
    return redirect("home")


urlpatterns = [
    path("p/<slug:slug>/settings/", project_settings, name="settings"),
    path("p/<slug:slug>/delete/", delete_project, name="delete-project"),
]
