"""The parts of the drift benchmark."""
