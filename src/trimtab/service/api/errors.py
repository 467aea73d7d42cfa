"""Refusals, in the form that Watcher's clients read."""

import json


class ApiError(Exception):
    """A reply of 400 or above. A handler's `InputError` is a 400 too."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def shown(text: object) -> str:
    """A caller's text, fit to be quoted back."""
    return repr(str(text)[:80])


def not_found(noun: str, identity: str, hint: str = "") -> ApiError:
    return ApiError(404, f"{noun} {shown(identity)} could not be found.{hint}")


# Watcher's test suite, and so perhaps an operator's script, matches the words of these two.
def refused_transition(old: str, new: str, status: int = 400, hint: str = "") -> ApiError:
    return ApiError(status, f"State transition not allowed: ({old} -> {shown(new)[1:-1]}){hint}")


def undeletable(state: str) -> ApiError:
    return ApiError(400, f"Couldn't delete when state is '{state}'.")


def error_body(status: int, message: str) -> dict[str, str]:
    side = "Server" if status >= 500 else "Client"
    fault = {"faultcode": side, "faultstring": message, "debuginfo": None}
    return {"error_message": json.dumps(fault)}
