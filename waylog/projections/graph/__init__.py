"""The label graph: objects, merged from sightings by place and by meaning."""
