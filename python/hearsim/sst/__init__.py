"""Running scenarios on SST."""
