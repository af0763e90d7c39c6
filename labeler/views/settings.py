from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from labeler.models.people import Role
from labeler.models.projects import Project
from labeler.services import projects
from labeler.views.base import ProjectRequest, project_page
from labeler.views.forms import posted, refusals_shown_in


@project_page(Role.ADMIN)
def project_settings(request: ProjectRequest) -> HttpResponse:
    project = request.project
    form = forms.Form(posted(request), initial=forms.model_to_dict(project, projects.SETTINGS))
    form.fields = forms.fields_for_model(Project, projects.SETTINGS)
    form.fields["pass_class"] = forms.ModelChoiceField(
        project.all_classes.filter(merged_into=None).order_by("position"),
        required=False,
        empty_label="None",
        help_text="The class of good images. Scores then say how many bad ones would pass.",
    )
    if form.is_valid():
        with refusals_shown_in(form):
            projects.change_settings(project=project, **form.cleaned_data)
            messages.success(request, "Settings saved.")
            return redirect("settings", project.slug)
    return render(request, "projects/settings.html", {"form": form})


urlpatterns = [path("p/<slug:slug>/settings/", project_settings, name="settings")]
