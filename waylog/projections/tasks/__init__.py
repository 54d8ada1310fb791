"""Revisable task state: gated evidence, facts with their supports, goals, and the skills that reach them."""
