"""SQL for reports that sum hundreds of thousands of rows."""

from typing import Any

from sqlalchemy import Double, extract, func, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from carelens_services.platform.database.tenancy import TenantSession


class SecondsBetween(FunctionElement[float]):
    """`SecondsBetween(start, end)` is the seconds from one time column to another."""

    type = Double()
    inherit_cache = True


@compiles(SecondsBetween)
def _compile_default(
    element: SecondsBetween, compiler: SQLCompiler, **options: Any
) -> str:
    start, end = element.clauses
    return compiler.process(extract("epoch", end) - extract("epoch", start), **options)


@compiles(SecondsBetween, "postgresql")
def _compile_postgresql(
    element: SecondsBetween, compiler: SQLCompiler, **options: Any
) -> str:
    """PostgreSQL's EXTRACT returns a decimal, which is far slower than a float."""
    start, end = (compiler.process(column, **options) for column in element.clauses)
    return f"date_part('epoch', {end} - {start})"


def configure_large_aggregates(scope: TenantSession) -> None:
    """For this transaction, let PostgreSQL join in memory."""
    if scope.session.get_bind().dialect.name == "postgresql":
        scope.session.execute(select(func.set_config("work_mem", "64MB", True)))
