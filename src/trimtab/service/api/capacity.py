"""The cloud's capacity as the engine last counted it. Watcher has no such route."""

from msgspec.structs import asdict

from trimtab.service.api.errors import ApiError
from trimtab.service.api.routes import Call, Fields, Routes
from trimtab.service.engine.data_model.capacity import kept_days, last_count

routes = Routes()


@routes("GET", "/v1/capacity", "data_model:get_all")
def show_capacity(call: Call) -> Fields:
    """Show how many more guests fit, when each pool runs out, and the figures of each day."""
    count = last_count(call.store)
    if count.fault:
        raise ApiError(503, f"The capacity cannot be counted: {count.fault}")
    if count.capacity is None:
        raise ApiError(503, "The capacity has not been counted yet. If this lasts, see the log.")
    return asdict(count.capacity) | {"history": kept_days(call.store)}
