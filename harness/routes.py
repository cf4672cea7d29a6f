"""Introspection of the application's routes."""

import inspect

from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.http.access import get_current_user
from carelens_web.routers import API_ROUTERS, PAGE_ROUTERS


def iter_routes():
    """Yield each route with its full path."""
    for prefix, routers in [("/api/v1", API_ROUTERS), ("", PAGE_ROUTERS)]:
        for router in routers:
            for route in router.routes:
                yield prefix + route.path, route


def get_allowed_roles(dependant):
    """Return the roles that `dependant` requires.

    Return all roles if it requires only a signed-in user, and None if it has no access
    check.
    """
    if dependant.call.__name__ == "open_scope":
        return set(inspect.getclosurevars(dependant.call).nonlocals["roles"])
    role_sets = [
        get_allowed_roles(dependency)
        for dependency in dependant.dependencies
        if inspect.isfunction(dependency.call)
    ]
    declared_role_sets = [roles for roles in role_sets if roles]
    return min(
        declared_role_sets,
        key=len,
        default=set(Role) if dependant.call is get_current_user else None,
    )
