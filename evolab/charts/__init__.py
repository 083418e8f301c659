"""Chart builders. Charts set no text or background colour, so they work with any theme."""
