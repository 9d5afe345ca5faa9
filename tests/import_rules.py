"""A contract for `lint-imports`, which pyproject.toml names."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    """``fastuml.package._module`` may be imported only from within ``fastuml.package``."""

    def check(self, graph, verbose):
        breaches = [
            f"{importer} -> {module}"
            for module in sorted(graph.modules)
            if any(name.startswith("_") for name in module.split(".")[2:])
            for importer in sorted(graph.find_modules_that_directly_import(module))
            if importer != "fastuml" and importer.split(".")[1] != module.split(".")[1]
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach)
