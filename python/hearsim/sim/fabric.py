"""Fitting a scenario to the user's own fabric."""

from hearsim.errors import InputError, located
from hearsim.scenario import Scenario
from hearsim.scenario.edge_list import EdgeList, read_edge_list


def with_fabric(scenario: Scenario) -> tuple[Scenario, EdgeList | None]:
    network = scenario.network
    if network.edges is None:
        return scenario, None
    with located(f"network.edges: {network.edges}"):
        edges = read_edge_list(network.edges, network)
        implied = {"topology": "custom", "hosts": edges.hosts}
        for name in implied.keys() & network.model_fields_set:
            if getattr(network, name) != implied[name]:
                raise InputError(f"it makes network.{name} {implied[name]}; remove that key")
    return scenario.model_copy(update={"network": network.model_copy(update=implied)}), edges
