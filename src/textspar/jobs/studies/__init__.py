"""The parts of a study."""
