import { csrfToken } from "./api.js";

const reference = document.getElementById("reference");

SwaggerUIBundle({
  domNode: reference,
  url: reference.dataset.schema,
  filter: true, // A long list is drawn only as it is scrolled to, so the browser's own search misses most of it.
  validatorUrl: null, // The default sends the schema's address to a service outside.
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-CSRFToken": csrfToken() } }),
});
