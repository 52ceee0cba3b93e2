"""One run: from its scenario to an engine's input, and from the engine's records to its result."""
