"""The viewer's routes for floor plans."""

from fastapi import APIRouter, Response
from msgspec.structs import asdict

from waylog.api.floor_plans import FloorPlans
from waylog.server.bodies import BYTES, json_response
from waylog.server.routes import INTERNAL


def add_floor_plans(api: APIRouter, plans: FloorPlans) -> None:
    """Add the routes that list the floor plans, and give one plan's cells."""

    @api.get("/viewer/floor-plans", **INTERNAL)
    def floor_plans() -> Response:
        """Each floor's plan without its cells, lowest first."""
        return json_response({"plans": [{**asdict(plan), "corners": plan.corners} for plan in plans.all()]})

    @api.get("/viewer/floor-plan", response_class=Response, **INTERNAL)
    def floor_plan_cells(floor: float) -> Response:
        """A byte for each cell of a floor's plan. The header `ETag` has their checksum."""
        plan, cells = plans.with_cells(floor)
        headers = {"Content-Encoding": "deflate", "ETag": f'"{plan.checksum}"'}
        return Response(cells, media_type=BYTES, headers=headers)
