import { csrfToken } from "./api.js";

const reference = document.getElementById("reference");

SwaggerUIBundle({
  domNode: reference,
  url: reference.dataset.schema,
  validatorUrl: null, // The default sends the schema's address to a service outside.
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-CSRFToken": csrfToken() } }),
});
