import logging
import re
import secrets
from collections.abc import Callable
from time import perf_counter
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse
from django.utils.encoding import escape_uri_path
from django.utils.http import urlencode
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from labeler import context, metrics

logger = logging.getLogger("labeler.requests")

REQUEST_ID = re.compile(r"[\w-]{8,64}", re.ASCII)
POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

Handler = Callable[[HttpRequest], HttpResponseBase]


def observe(get_response: Handler) -> Handler:
    """Gives each request an id, a proxy's if it sent one, and logs and times it."""

    def observed(request: HttpRequest) -> HttpResponseBase:
        given, began = request.headers.get("X-Request-ID", ""), perf_counter()
        request_id = given if REQUEST_ID.fullmatch(given) else secrets.token_hex(6)
        with context.working_on("request", request_id, request):
            response = get_response(request)
            metrics.observe(request, response.status_code, seconds := perf_counter() - began)
            if logger.isEnabledFor(logging.INFO):
                logger.info("%s %s %s %.0f ms", request.method, _loggable(request), response.status_code, 1e3 * seconds)
        response.headers["X-Request-ID"] = request_id
        return response

    return observed


def _loggable(request: HttpRequest) -> str:
    """The path, without the secret of a one-time link."""
    return re.sub(r"^/(join|reset)/.*", r"/\1/...", escape_uri_path(request.path))


def content_security_policy(get_response: Handler) -> Handler:
    def add_policy(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return add_policy


def empty_head(get_response: Handler) -> Handler:
    """Django leaves this to the server, and waitress sends the body, which a client reads as the next reply."""

    def emptied(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if request.method == "HEAD":
            setattr(response, "streaming_content" if response.streaming else "content", [])
        return response

    return emptied


class LoginRequired(LoginRequiredMiddleware):
    """Sends the whole page to the login, where htmx would swap the login form into a corner of it."""

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if htmx := HtmxDetails(request):
            back = urlencode({"next": htmx.current_url_abs_path or "/"})
            return HttpResponseClientRedirect(f"{reverse('login')}?{back}")
        return super().handle_no_permission(request, view_func)
