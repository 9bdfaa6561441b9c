"""The route of the playground's test-set metrics. They are public, so its URL has no token and can be cached."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ecpc_ui.server.origins import get_base_path
from ecpc_ui.server.responses import generate_resource, load_resource
from ecpc_ui.views.playground.inputs import PlaygroundState
from ecpc_ui.views.playground.measurements import serialize_measurements

_STOPS = set(PlaygroundState.alpha.serialize()["stops"])


async def serve_measurements(request: Request) -> Response:
    """Respond with ``serialize_measurements`` of the query's parameters. Browsers revalidate by ETag."""
    try:
        model = PlaygroundState.model.parse(request.query_params["model"])
        alpha = PlaygroundState.alpha.parse(request.query_params["alpha"])
        split = PlaygroundState.split.parse(request.query_params.get("split", PlaygroundState.split.default))
    except KeyError, ValueError:
        return Response(status_code=400)
    generate = partial(serialize_measurements, model, alpha, split)
    if alpha in _STOPS:  # the content is the same at every stop of the slider
        resource = await load_resource(f"measured/{model}-{split}.json", generate)
    else:
        resource = await generate_resource(generate, "application/json")
    return resource.create_response(request, "no-cache")


def create_measurements_route() -> Route:
    return Route(f"{get_base_path()}/live/measured.json", serve_measurements)
