"""Plays an annotator through the real services and handlers. `labeler.simulation.scratch` starts it."""
