"""A resident's network as a pgmpy model, for validation and general queries.

pgmpy takes seconds to import and infers one row at a time, so scoring uses `network`.
"""

import warnings

import numpy as np

from carelens.core.arrays import Doubles
from carelens.engines.weakness.network import BayesianNetwork

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # Raised by pgmpy's imports.
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

HEALTH, ENVIRONMENT, ACTIVITY = "health", "environment", "activity"


def to_pgmpy_model(network: BayesianNetwork) -> DiscreteBayesianNetwork:
    """Build the pgmpy model.

    Raise unless every table matches the structure and sums to 1.
    """
    cpds = [
        _build_cpd(HEALTH, network.p_health),
        _build_cpd(ENVIRONMENT, network.p_environment),
        _build_cpd(
            ACTIVITY, np.moveaxis(network.p_activity, 2, 0), HEALTH, ENVIRONMENT
        ),
        *(
            _build_cpd(feature, table, HEALTH, ACTIVITY)
            for feature, table in zip(network.features, network.p_feature, strict=True)
        ),
    ]
    graph = DiscreteBayesianNetwork(
        (parent, cpd.variable) for cpd in cpds for parent in cpd.variables[1:]
    )
    graph.add_cpds(*cpds)
    graph.check_model()
    return graph


def compute_activity_marginals(network: BayesianNetwork) -> list[float]:
    """Return P(A): the fraction of the resident's time spent in each activity."""
    inference = VariableElimination(to_pgmpy_model(network))
    marginals: list[float] = inference.query([ACTIVITY]).values.tolist()
    return marginals


def _build_cpd(variable: str, table: Doubles, *parents: str) -> TabularCPD:
    """Build the CPD of `variable`.

    The axes of `table` are the variable's states, then each parent's states.
    """
    state_count, *parent_state_counts = table.shape
    values = table.reshape(state_count, -1)
    return TabularCPD(variable, state_count, values, list(parents), parent_state_counts)
